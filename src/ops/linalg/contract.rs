//! Contracts tensors whose dims carry labels, by matmul. `einsum` and `tensordot` are both this.

use crate::graph::{Tensor, View};
use crate::layout::{Result, Shape, checked_numel, ensure};

/// A set of labels, each a number below 128.
type Labels = u128;

/// Looking further for the best pair would make long products take cubic time.
const CANDIDATES: usize = 16;

/// A tensor with a label for each dim.
pub struct Labelled {
    pub tensor: Tensor,
    pub labels: Shape,
}

fn set_of(labels: &[usize]) -> Labels {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

/// Multiplies the operands, and sums over the labels that `output` lacks. Dims of size 1 broadcast.
pub fn contract(operands: Vec<Labelled>, output: &[usize]) -> Result<Tensor> {
    let mut sizes = [1; Labels::BITS as usize];
    for Labelled { tensor, labels } in &operands {
        tensor.ensure_dtype(operands[0].tensor.dtype(), "operands all")?;
        for (&label, &size) in labels.iter().zip(tensor.shape()).filter(|(_, size)| **size != 1) {
            let known = std::mem::replace(&mut sizes[label], size);
            ensure!(known == 1 || known == size, Shape, "dims that go together have sizes {known} and {size}");
        }
    }
    let mut pending = operands.into_iter().map(Labelled::simplified).collect::<Result<Vec<_>>>()?;
    loop {
        let sets: Vec<_> = pending.iter().map(|operand| set_of(&operand.labels)).collect();
        let needed_without = |i: usize, j: usize| {
            let others = sets.iter().enumerate().filter(|(k, _)| *k != i && *k != j);
            others.fold(set_of(output), |needed, (_, set)| needed | set)
        };
        // The pair that takes the fewest multiplications goes first.
        let cost = |&(i, j): &(usize, usize)| {
            let labels = (0..sizes.len()).filter(|label| (sets[i] | sets[j]) >> label & 1 == 1);
            (sets[i] & sets[j] == 0, labels.fold(1u64, |cost, label| cost.saturating_mul(sizes[label] as u64)))
        };
        let pairs = (1..pending.len().min(CANDIDATES)).flat_map(|j| (0..j).map(move |i| (i, j)));
        let Some((i, j)) = pairs.min_by_key(cost) else { break };
        let right = pending.remove(j);
        pending[i] = pending[i].times(&right, needed_without(i, j), &sizes)?;
    }
    let shape: Shape = output.iter().map(|&label| sizes[label]).collect();
    pending[0].summed_to(set_of(output))?.arranged(output, &shape)
}

impl Labelled {
    /// With each label once, by taking diagonals, and without dims of size 1.
    fn simplified(self) -> Result<Self> {
        let Self { mut tensor, mut labels } = self;
        while let Some((i, j)) =
            (0..labels.len()).find_map(|j| Some((labels[..j].iter().position(|l| *l == labels[j])?, j)))
        {
            ensure!(tensor.shape()[i] == tensor.shape()[j], Shape, "the dims of a repeated label differ in size");
            tensor = tensor.diagonal_with(0, i as isize, j as isize)?;
            let label = labels.remove(j);
            labels.remove(i);
            labels.push(label);
        }
        let (labels, shape): (Shape, Shape) =
            labels.iter().zip(tensor.shape()).filter(|(_, size)| **size != 1).map(|(l, s)| (*l, *s)).unzip();
        Ok(Self { tensor: tensor.reshaped(&shape)?, labels })
    }

    fn summed_to(&self, kept: Labels) -> Result<Self> {
        let is_kept = |label: &usize| kept >> label & 1 == 1;
        let dims: Vec<_> =
            (0..self.labels.len()).filter(|&dim| !is_kept(&self.labels[dim])).map(|dim| dim as isize).collect();
        let tensor = if dims.is_empty() { self.tensor.clone() } else { self.tensor.sum_with(Some(&dims), false)? };
        Ok(Self { tensor, labels: self.labels.iter().copied().filter(is_kept).collect() })
    }

    /// The tensor with its dims in the order of `labels`, which has all of its own, and then reshaped.
    fn arranged(&self, labels: &[usize], shape: &[usize]) -> Result<Tensor> {
        checked_numel(shape)?;
        let order = labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect();
        self.tensor.view(View::Permute(order))?.reshaped(shape)
    }

    fn times(&self, other: &Self, needed: Labels, sizes: &[usize]) -> Result<Self> {
        let a = self.summed_to(needed | set_of(&other.labels))?;
        let b = other.summed_to(needed | set_of(&a.labels))?;
        let (in_a, in_b) = (set_of(&a.labels), set_of(&b.labels));
        let among = |from: &Self, set: Labels| {
            from.labels.iter().copied().filter(|label| set >> label & 1 == 1).collect::<Shape>()
        };
        let [batch, inner, rows] = [in_b & needed, in_b & !needed, !in_b].map(|set| among(&a, set));
        let columns = among(&b, !in_a);
        let sizes_of = |labels: &[usize]| labels.iter().map(|&label| sizes[label]).collect::<Shape>();
        let matrices = |operand: &Self, groups: [&[usize]; 3]| {
            operand.arranged(&groups.concat(), &groups.map(|group| sizes_of(group).iter().product()))
        };
        let (a, b) = (matrices(&a, [&batch, &rows, &inner])?, matrices(&b, [&batch, &inner, &columns])?);
        let product = if inner.is_empty() { a.mul(b)? } else { a.matmul(&b)? };
        let labels: Shape = [&batch[..], &rows, &columns].concat().into();
        Ok(Self { tensor: product.reshaped(&sizes_of(&labels))?, labels })
    }
}
