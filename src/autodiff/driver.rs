//! The backward pass: prunes the graph, runs the rules in order, sums fan-out and undoes broadcasting.

use std::collections::BinaryHeap;
use std::rc::Rc;

use super::site::Site;
use super::{custom, rules};
use crate::graph::node::{Node, Record};
use crate::graph::observer::notify;
use crate::graph::{Tensor, Value, trace, with_grad_enabled};
use crate::layout::{Result, bail, ensure};

/// What a pass is for, and what it leaves behind.
pub struct Pass<'a> {
    /// The nodes whose gradients are wanted. Without any, gradients are added to the `grad` of every leaf.
    pub targets: Option<&'a [Rc<Node>]>,
    pub retain_graph: bool,
    pub create_graph: bool,
}

/// A node that the roots depend on.
struct Visit {
    node: Rc<Node>,
    /// Whether its gradient is wanted, for itself or on the way to another.
    needed: bool,
    is_target: bool,
    /// The sum of the contributions so far.
    gradient: Option<Tensor>,
}

/// Visits, newest first, which puts every node before its inputs.
struct Schedule(Vec<Visit>);

impl Pass<'_> {
    /// Sends each seed back from its node. Returns a gradient for each target that one reached.
    pub fn run(&self, roots: Vec<(Rc<Node>, Tensor)>) -> Result<Vec<Option<Tensor>>> {
        let mut schedule = Schedule::new(roots.iter().map(|(node, _)| node), self.targets);
        // Checked first, so that a pass that cannot finish changes nothing.
        ensure!(
            !schedule.0.iter().any(|visit| schedule.is_blocked(visit)),
            Autodiff,
            "an earlier backward pass freed this graph. Pass `retainGraph: true` to that pass, or run the forward \
             pass again; a value carried over from an earlier step needs `detach()`"
        );
        trace::before_pass(schedule.0.iter().map(|visit| &visit.node))?;
        let announce = |running| notify(|observer| observer.backward(running));
        announce(true)?;
        let outcome = with_grad_enabled(self.create_graph, || {
            for (node, seed) in roots {
                notify(|observer| observer.seeded(&node, &seed))?;
                schedule.contribute(&node, seed)?;
            }
            (0..schedule.0.len()).try_for_each(|position| self.visit(&mut schedule, position))
        });
        announce(false).and(outcome)?;
        let gradient_of = |node| schedule.0[schedule.position(node)?].gradient.clone();
        Ok(self.targets.unwrap_or_default().iter().map(gradient_of).collect())
    }

    fn visit(&self, schedule: &mut Schedule, position: usize) -> Result<()> {
        let visit = &mut schedule.0[position];
        let Some(gradient) = visit.gradient.take() else { return Ok(()) };
        let node = visit.node.clone();
        let gradient = run_hooks(&node, gradient)?;
        notify(|observer| observer.gradient(&node, &gradient))?;
        if visit.is_target {
            visit.gradient = Some(gradient.clone());
        } else if self.targets.is_none() && node.retains_grad.get() {
            self.accumulate(&node, &gradient)?;
        }

        // A copy, since user code that runs meanwhile may start a pass of its own through this node.
        let Some(record) = node.record.borrow().clone().filter(|record| schedule.leads_on(record)) else {
            return Ok(());
        };
        ensure!(!record.released, Autodiff, "a nested backward pass freed this graph; give it `retainGraph: true`");
        let site = Site { node: &node, record: &record, grad: &gradient };
        let custom = record.rule.as_ref().map(|rule| custom::derive(rule, &site)).transpose()?;
        for (input, edge) in record.inputs.iter().enumerate() {
            let Some(source) = edge.node.as_ref().filter(|source| schedule.needs(source)) else { continue };
            let (formula, contribution) = match &custom {
                None => rules::derive(&site, input)?,
                Some(gradients) => ("the op's own backward", gradients[input].clone()),
            };
            let contribution = contribution.sum_to(&edge.layout.shape)?;
            notify(|observer| observer.contributed(input, formula, &contribution))?;
            schedule.contribute(source, contribution)?;
        }
        if !self.retain_graph {
            node.release();
        }
        Ok(())
    }

    fn accumulate(&self, node: &Rc<Node>, gradient: &Tensor) -> Result<()> {
        match node.grad() {
            None => node.set_grad(Some(gradient.copy()?)),
            Some(grad) if self.create_graph => node.set_grad(Some(grad.add(gradient)?)),
            Some(grad) => grad.assign(&grad.add(gradient)?.cast(grad.dtype())?)?,
        }
        Ok(())
    }
}

fn run_hooks(node: &Node, mut gradient: Tensor) -> Result<Tensor> {
    let hooks = node.hooks.borrow().clone();
    for (_, hook) in hooks {
        // Its own copy, so that a hook that writes in place cannot reach the gradients of other nodes.
        gradient = gradient.copy()?;
        match hook.call(vec![Value::Tensor(gradient.clone())])? {
            Value::Missing | Value::Null => {}
            Value::Tensor(replacement) => {
                replacement.ensure_like(&gradient, "hook's result")?;
                gradient = replacement;
            }
            other => bail!(Argument, "a hook must return a tensor or nothing, got {other}"),
        }
    }
    Ok(gradient)
}

/// The roots and all that they depend on, newest first, down to the id `oldest`.
pub fn ancestors(roots: Vec<Rc<Node>>, oldest: u64) -> Vec<Rc<Node>> {
    let (mut frontier, mut found) = (BinaryHeap::new(), Vec::new());
    roots.into_iter().for_each(|root| frontier.push(root));
    while let Some(node) = frontier.pop().filter(|node| node.id >= oldest) {
        // A node with several consumers comes up that many times in a row.
        if found.last() != Some(&node) {
            node.record.borrow().iter().flat_map(Record::sources).for_each(|source| frontier.push(source.clone()));
            found.push(node);
        }
    }
    found
}

impl Schedule {
    fn new<'a>(roots: impl Iterator<Item = &'a Rc<Node>>, targets: Option<&[Rc<Node>]>) -> Self {
        // A node that is older than every target cannot depend on one, unless that stands in for an older node.
        let oldest = targets
            .filter(|_| !trace::is_open())
            .and_then(|targets| targets.iter().map(|node| node.id).min())
            .unwrap_or(0);
        let visit = |node: Rc<Node>| Visit {
            needed: targets.is_none() && node.retains_grad.get(),
            node,
            is_target: false,
            gradient: None,
        };
        let mut schedule = Self(ancestors(roots.cloned().collect(), oldest).into_iter().map(visit).collect());
        for target in targets.unwrap_or_default() {
            if let Some(position) = schedule.position(target) {
                (schedule.0[position].is_target, schedule.0[position].needed) = (true, true);
            }
        }
        for position in (0..schedule.0.len()).rev() {
            schedule.0[position].needed |= schedule.runs_rules(&schedule.0[position]);
        }
        schedule
    }

    fn position(&self, node: &Rc<Node>) -> Option<usize> {
        self.0.binary_search_by(|visit| node.id.cmp(&visit.node.id)).ok()
    }

    fn needs(&self, node: &Rc<Node>) -> bool {
        self.position(node).is_some_and(|position| self.0[position].needed)
    }

    /// Whether the rules of `record` have to run.
    fn leads_on(&self, record: &Record) -> bool {
        record.sources().any(|source| self.needs(source))
    }

    fn runs_rules(&self, visit: &Visit) -> bool {
        visit.node.record.borrow().as_ref().is_some_and(|record| self.leads_on(record))
    }

    /// A freed node that a compiled function returned has lost its inputs too, so it may lead anywhere.
    fn is_blocked(&self, visit: &Visit) -> bool {
        let is_blocked = |record: &Record| record.released && (record.inputs.is_empty() || self.leads_on(record));
        visit.node.record.borrow().as_ref().is_some_and(is_blocked)
    }

    fn contribute(&mut self, node: &Rc<Node>, contribution: Tensor) -> Result<()> {
        if let Some(position) = self.position(node) {
            let gradient = &mut self.0[position].gradient;
            *gradient = Some(match gradient.take() {
                Some(sum) => sum.add(contribution)?,
                None => contribution,
            });
        }
        Ok(())
    }
}
