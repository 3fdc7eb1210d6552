//! Finds the plan for a call, or traces one. All compiled functions share one bounded cache.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::interface::Interface;
use super::labels::Labeller;
use super::plan::Plan;
use super::{Body, Returned};
use crate::graph::observer::set_observer;
use crate::graph::trace::{self, Trace};
use crate::graph::{Tensor, default_device, is_grad_enabled};
use crate::layout::{DType, Device, Result, Shape};

const MAX_PLANS_PER_FUNCTION: usize = 32;
const MAX_PLANS: usize = 256;
/// A plan keeps its captured tensors alive. Past this many bytes of them, only the latest few plans stay.
const MAX_CAPTURED_BYTES: u64 = 128 << 20;
const PLANS_KEPT_AT_ANY_SIZE: usize = 8;

thread_local! {
    /// The most recently used comes last.
    static CACHE: RefCell<Vec<Rc<Entry>>> = const { RefCell::new(Vec::new()) };
    static LAST_FUNCTION: Cell<usize> = const { Cell::new(0) };
}

/// A compiled function, and its arguments that are not tensors.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub function: usize,
    pub rest: &'a str,
}

#[derive(Clone)]
pub enum Prepared {
    Plan(Rc<Plan>),
    /// With the reason why there is no plan.
    Eager(&'static str),
}

#[derive(PartialEq)]
struct Signature {
    grad_enabled: bool,
    default_device: Device,
    arguments: Vec<(Shape, DType, Device, Role)>,
}

/// What an argument is to autodiff.
#[derive(PartialEq)]
enum Role {
    Untracked,
    Leaf,
    /// A backward pass that reached it would have more to do.
    Inner,
}

struct Entry {
    function: usize,
    rest: String,
    signature: Signature,
    prepared: Prepared,
}

pub fn new_function() -> usize {
    LAST_FUNCTION.replace(LAST_FUNCTION.get() + 1)
}

pub fn forget(function: usize) {
    // The cache is gone already if the thread is ending.
    let _ = CACHE.try_with(|cache| cache.borrow_mut().retain(|entry| entry.function != function));
}

pub fn prepare(key: Key, arguments: &[Tensor], body: Body) -> Result<Prepared> {
    arguments.iter().try_for_each(Tensor::ensure_not_escaped)?;
    let signature = Signature::of(arguments);
    let matches =
        |entry: &&Rc<Entry>| entry.function == key.function && entry.rest == key.rest && entry.signature == signature;
    // Copied out, because guards are the user's code and may call compiled functions themselves.
    let candidates: Vec<_> = CACHE.with_borrow(|cache| cache.iter().rev().filter(matches).cloned().collect());
    for entry in candidates {
        if let Prepared::Plan(plan) = &entry.prepared
            && !plan.interface.fits(arguments)?
        {
            continue;
        }
        CACHE.with_borrow_mut(|cache| {
            if let Some(position) = cache.iter().rposition(|other| Rc::ptr_eq(other, &entry)) {
                cache[position..].rotate_left(1);
            }
        });
        return Ok(entry.prepared.clone());
    }
    let prepared = trace_plan(arguments, body)?;
    insert(Entry { function: key.function, rest: key.rest.into(), signature, prepared: prepared.clone() });
    Ok(prepared)
}

impl Signature {
    fn of(arguments: &[Tensor]) -> Self {
        let describe = |tensor: &Tensor| {
            let role = tensor
                .node()
                .map_or(Role::Untracked, |node| if node.is_plain_leaf() { Role::Leaf } else { Role::Inner });
            (tensor.shape().into(), tensor.dtype(), tensor.device(), role)
        };
        let arguments = arguments.iter().map(describe).collect();
        Self { grad_enabled: is_grad_enabled(), default_device: default_device(), arguments }
    }
}

fn insert(entry: Entry) {
    let function = entry.function;
    CACHE.with_borrow_mut(|cache| {
        cache.push(Rc::new(entry));
        let (mut plans, mut siblings, mut bytes) = (0, 0, 0);
        for position in (0..cache.len()).rev() {
            let entry = &cache[position];
            plans += 1;
            siblings += usize::from(entry.function == function);
            let is_surplus = entry.function == function && siblings > MAX_PLANS_PER_FUNCTION;
            // The plans of one function mostly capture the same tensors, so only its latest counts.
            let is_latest = cache[position + 1..].iter().all(|later| later.function != entry.function);
            if let (Prepared::Plan(plan), true) = (&entry.prepared, is_latest) {
                bytes += plan.captured_bytes();
            }
            let is_heavy = is_latest && plans > PLANS_KEPT_AT_ANY_SIZE && bytes > MAX_CAPTURED_BYTES;
            if is_surplus || is_heavy || plans > MAX_PLANS {
                cache.remove(position);
            }
        }
    });
}

/// Traces the function with stand-ins for its arguments.
///
/// A stand-in misleads it if it also reaches that argument some other way, and writes to it or differentiates by it.
/// Such an argument is pinned: the function is traced again with the tensor itself, for that tensor only.
fn trace_plan(arguments: &[Tensor], body: Body) -> Result<Prepared> {
    let mut pinned = vec![false; arguments.len()];
    loop {
        let labelled = |stand_ins: &[Tensor]| {
            let outer = set_observer(Some(Rc::new(Labeller::default())));
            let returned = body(stand_ins);
            set_observer(outer);
            let returned = returned?;
            // A captured tensor may be returned as it is, without any op having touched it.
            returned.tensors.iter().for_each(|tensor| trace::touch(tensor.cell()));
            returned.tensors.iter().try_for_each(Tensor::ensure_not_escaped)?;
            if returned.tensors.iter().any(|tensor| tensor.ensure_history_is_current().is_err()) {
                trace::give_up("it returns a view whose base it has since overwritten")?;
            }
            Ok(returned)
        };
        let finish = |trace: &mut Trace, returned: Result<Returned>| {
            let (interface, results) = Interface::new(trace, arguments, &pinned, returned);
            (std::mem::take(&mut trace.program), trace.obstacle, interface, results)
        };
        let (program, obstacle, interface, results) = trace::record(arguments, &pinned, labelled, finish);
        match (interface.conflict(arguments), obstacle) {
            (Some(Some(argument)), _) => pinned[argument] = true,
            (Some(None), _) => return Ok(Prepared::Eager("it uses a gradient that has a history or shares its data")),
            (None, Some(obstacle)) => return Ok(Prepared::Eager(obstacle)),
            (None, None) => return Ok(Prepared::Plan(Rc::new(Plan::new(program, interface, results?)))),
        }
    }
}
