//! Products that name the dims to sum over: `einsum` by an equation, and `tensordot` by position.

use super::contract::{Labelled, contract};
use crate::graph::{Tensor, Value};
use crate::layout::{MAX_RANK, Result, Shape, bail, ensure, resolve_dims};
use crate::ops::declare::integers;
use crate::ops::ops;

/// Letters are labelled by their place after `A`. The dims of an ellipsis end just below this.
const ELLIPSIS_END: usize = 64 + MAX_RANK;

#[ops]
impl Tensor {
    /// The sum of products that an equation such as `"bij,bjk->bik"` describes, over any number of operands.
    pub fn einsum(equation: &str, #[spread] operands: &[Tensor]) -> Result<Tensor> {
        let symbols: Vec<u8> = equation.bytes().filter(|symbol| *symbol != b' ').collect();
        let arrow = symbols.windows(2).position(|pair| pair == b"->");
        let terms: Vec<_> = symbols[..arrow.unwrap_or(symbols.len())].split(|symbol| *symbol == b',').collect();
        ensure!(
            terms.len() == operands.len(),
            Argument,
            "the equation has {} operands, got {}",
            terms.len(),
            operands.len()
        );

        let (mut uses, mut widest) = ([0usize; ELLIPSIS_END], 0);
        let mut labelled = Vec::new();
        for (i, (term, tensor)) in terms.into_iter().zip(operands).enumerate() {
            let letters = parse(term, 0)?.len();
            let width = tensor.ndim().saturating_sub(letters);
            let labels = parse(term, width)?;
            ensure!(
                labels.len() == tensor.ndim(),
                Shape,
                "operand {i} has {} dims, and {letters} labels",
                tensor.ndim()
            );
            labels.iter().for_each(|&label| uses[label] += 1);
            widest = widest.max(width);
            labelled.push(Labelled { tensor: tensor.clone(), labels });
        }
        let output = match arrow {
            Some(arrow) => parse(&symbols[arrow + 2..], widest)?,
            None => (ELLIPSIS_END - widest..ELLIPSIS_END).chain((0..64).filter(|&label| uses[label] == 1)).collect(),
        };
        for &label in &output {
            let letter = char::from(b'A' + label as u8);
            ensure!(
                std::mem::take(&mut uses[label]) > 0,
                Argument,
                "output label {letter} is repeated, or in no operand"
            );
        }
        contract(labelled, &output)
    }

    /// Sums the products over `dims`: the last so many of `input` and the first of `other`, or two lists of dims.
    #[name = "tensordot"]
    fn tensordot_by_value(&self, other: &Tensor, #[option] dims: Option<&Value>) -> Result<Tensor> {
        let count = |count: isize| Some([(-count..0).collect(), (0..count).collect()]);

        let lists: Option<[Vec<isize>; 2]> = match dims {
            None => count(2),
            Some(Value::List(lists)) if lists.len() == 2 => {
                integers(&lists[0]).zip(integers(&lists[1])).map(Into::into)
            }
            Some(Value::Number(n)) => (0..=MAX_RANK as isize).find(|&whole| whole as f64 == *n).and_then(count),
            Some(_) => None,
        };
        let Some([own, others]) = lists else { bail!(Argument, "`dims` must be a count, or two lists of dims") };
        self.tensordot(other, &own, &others)
    }
}

impl Tensor {
    /// Sums the products over each of `own_dims` paired with each of `other_dims`.
    pub fn tensordot(&self, other: &Tensor, own_dims: &[isize], other_dims: &[isize]) -> Result<Tensor> {
        let count = own_dims.len();
        let fits = count == other_dims.len() && count <= self.ndim().min(other.ndim());
        ensure!(fits, Shape, "cannot pair the dims {own_dims:?} with {other_dims:?}");
        let (own_dims, other_dims) = (resolve_dims(own_dims, self.ndim())?, resolve_dims(other_dims, other.ndim())?);
        let own: Shape = (0..self.ndim()).collect();
        let mut others: Shape = (MAX_RANK..MAX_RANK + other.ndim()).collect();
        other_dims.iter().zip(&own_dims).for_each(|(&dim, &label)| others[dim] = label);
        let output: Shape = own.iter().chain(&others).copied().filter(|label| !own_dims.contains(label)).collect();
        contract(
            vec![Labelled { tensor: self.clone(), labels: own }, Labelled { tensor: other.clone(), labels: others }],
            &output,
        )
    }
}

/// The labels of one term, whose ellipsis stands for `width` dims.
fn parse(mut term: &[u8], width: usize) -> Result<Shape> {
    let (mut labels, mut has_ellipsis) = (Shape::new(), false);
    loop {
        term = match term {
            [] => return Ok(labels),
            [b'.', b'.', b'.', rest @ ..] if !std::mem::replace(&mut has_ellipsis, true) => {
                labels.extend(ELLIPSIS_END - width..ELLIPSIS_END);
                rest
            }
            [letter, rest @ ..] if letter.is_ascii_alphabetic() => {
                labels.push(usize::from(letter - b'A'));
                rest
            }
            _ => bail!(Argument, "an equation holds letters, commas, one `->`, and one `...` in each term"),
        };
    }
}
