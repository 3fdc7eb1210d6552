//! The derivative of each primitive op, written in tensor ops so that it can be differentiated in turn.
//!
//! Each rule comes with its formula for people to read, in which `{g}` is the gradient of the result `{y}`, and
//! `{a}` and `{b}` are the operands. A rule may leave its result broadcast; the driver sums it back to the input's shape.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::site::Site;
use crate::backend::{Binary, ConvPass, Reduction, Unary};
use crate::graph::{Determinant, Op, Tensor, Term, View, apply, fuse};
use crate::layout::{Result, Shape, bail};

/// A formula, and its value.
pub type Derivative = (&'static str, Tensor);

/// What the op at `site` contributes to the gradient of one of its inputs.
pub fn derive(site: &Site, input: usize) -> Result<Derivative> {
    let g = site.grad;
    let unchanged = || ("{g}", g.clone());
    Ok(match site.record.op {
        Op::Unary(op) => unary(op, site)?,
        Op::Binary(op) => binary(op, site, input == 0)?,
        Op::Curve(curve) => (curve.rule(), fuse([g, &site.input(0)], |[g, a]| curve.gradient(g, a))?),
        Op::Select if input == 1 => ("{g} where the condition holds", Tensor::select_where(&site.input(0), g, 0)?),
        Op::Select => ("{g} where the condition fails", Tensor::select_where(&site.input(0), 0, g)?),
        Op::Cast(_) => ("{g}", g.cast(site.edge(0).dtype)?),
        Op::Require(_) | Op::Copy => unchanged(),
        Op::Upload => bail!(
            Device,
            "a gradient cannot travel from the GPU back to the CPU. Move the tensor first, then set `requiresGrad`"
        ),
        Op::View(ref view) => unview(view, site)?,
        Op::Overwrite(ref view) if input == 0 => {
            let zero = Tensor::constant(0.0, &[], g.dtype(), g.device());
            ("{g}, and 0 where overwritten", apply(Op::Overwrite(view.clone()), &[g, &zero])?)
        }
        Op::Overwrite(ref view) => ("its part of {g}", g.view(view.clone())?),
        Op::Cat { dim, ref starts } => ("its part of {g}", g.narrowed(dim, starts[input], site.shape(input)[dim])?),
        Op::Reduce { op, ref dims, .. } => reduce(op, dims, site)?,
        Op::Scan { product: false, dim } => {
            ("the sums of {g} from the end", g.reversed(dim)?.scanned(false, dim)?.reversed(dim)?)
        }
        Op::Scan { product: true, .. } => ("Σ {g} · the product of the other factors", running_product(site)?),
        Op::Softmax { log: false } => {
            let y = site.output();
            let sums = g.mul(&y)?.sum_with(Some(&[-1]), true)?;
            ("{y} · ({g} − Σ {g}·{y})", fuse([g, &y, &sums], |[g, y, sum]| y * (g - sum))?)
        }
        Op::Softmax { log: true } => {
            let sums = g.sum_with(Some(&[-1]), true)?;
            ("{g} − exp({y}) · Σ {g}", fuse([g, &site.output(), &sums], |[g, y, sum]| g - y.exp() * sum)?)
        }
        Op::CrossEntropy { ignored } => {
            // The exponential of the logarithm, since a compiled step already has that.
            let (log_probs, labels, count) = (site.input(0).log_softmax()?, site.input(1), site.input(2));
            let classes = Tensor::indices(log_probs.shape()[log_probs.ndim() - 1], g.device());
            let gradient = fuse([g, &log_probs, &classes, &labels, &count], |[g, log_prob, class, label, count]| {
                let share = (g / count).unless(label.eq(f64::from(ignored)), 0.0);
                (log_prob.exp() - class.eq(label).cast(log_probs.dtype())) * share
            });
            ("{g} · (softmax({a}) − oneHot({b})) / n", gradient?)
        }
        Op::Matmul | Op::Conv { .. } if input == 2 => unchanged(),
        Op::Matmul if input == 0 => ("{g} @ {b}ᵀ", product_like(site, input, g, &site.input(1).mt()?)?),
        Op::Matmul => ("{a}ᵀ @ {g}", product_like(site, input, &site.input(0).mt()?, g)?),
        Op::Conv { pass, window, groups, .. } => {
            // Each pass is linear in both operands, and its transposes are the other two passes.
            let other = &site.input(1 - input);
            let (formula, pass, operands) = match (pass, input) {
                (ConvPass::Forward, 0) => ("{g} convolved back through {b}", ConvPass::InputGrad, [g, other]),
                (ConvPass::Forward, _) => ("{a} correlated with {g}", ConvPass::WeightGrad, [g, other]),
                (ConvPass::InputGrad, 0) => ("{g} convolved with {b}", ConvPass::Forward, [g, other]),
                (ConvPass::InputGrad, _) => ("{g} correlated with {a}", ConvPass::WeightGrad, [other, g]),
                (ConvPass::WeightGrad, 0) => ("{b} convolved with {g}", ConvPass::Forward, [other, g]),
                (ConvPass::WeightGrad, _) => ("{a} convolved back through {g}", ConvPass::InputGrad, [other, g]),
            };
            (formula, apply(Op::Conv { pass, window, groups, shape: site.shape(input).into() }, &operands)?)
        }
        Op::MaxPool { window, .. } => {
            let unpool = Op::MaxUnpool { window, shape: site.shape(0).into() };
            ("{g}, sent to each window's largest element", apply(unpool, &[g, &site.extra()])?)
        }
        Op::MaxUnpool { .. } => {
            let planes = |t: &Tensor| t.reshaped(&[t.shape()[0], t.shape()[1], t.shape()[2] * t.shape()[3]]);
            let gathered = apply(Op::Gather { dim: 2 }, &[&planes(g)?, &planes(&site.input(1))?])?;
            ("{g} at the positions", gathered.reshaped(site.shape(0))?)
        }
        Op::Gather { dim } => {
            let scatter = Op::ScatterAdd { dim, size: site.shape(0)[dim] };
            ("{g}, added up at the indices", apply(scatter, &[g, &site.input(1)])?)
        }
        Op::ScatterAdd { dim, .. } => ("{g} at the indices", apply(Op::Gather { dim }, &[g, &site.input(1)])?),
        Op::Det(Determinant::Sign) => ("0", site.zeros(0)),
        Op::Det(Determinant::LogAbs) => {
            ("{g} · {a}⁻ᵀ", site.input(0).inverse(false)?.mt()?.mul(g.unsqueeze(&[-2, -1])?)?)
        }
        Op::Det(Determinant::Value) => {
            // As in PyTorch, a singular matrix gets zeros.
            let y = site.output().unsqueeze(&[-2, -1])?;
            let inverse = site.input(0).inverse(false)?.mt()?.masked_fill(&y.eq(0)?, 0)?;
            ("{g} · {y} · {a}⁻ᵀ", inverse.mul(g.unsqueeze(&[-2, -1])?.mul(y)?)?)
        }
        Op::Solve { .. } if input == 1 => ("{a}⁻ᵀ @ {g}", solve_transposed(&site.input(0), g)?),
        Op::Solve { .. } => {
            ("−{a}⁻ᵀ @ {g} @ {y}ᵀ", solve_transposed(&site.input(0), g)?.neg()?.matmul(&site.output().mt()?)?)
        }
        Op::Cholesky => {
            let y = site.output();
            let lower = y.mt()?.matmul(g)?.tril()?;
            let middle = lower.add(lower.tril_with(-1)?.mt()?)?.mul(0.5)?;
            ("{y}⁻ᵀ @ sym(tril({y}ᵀ @ {g})) @ {y}⁻¹", solve_transposed(&y, &solve_transposed(&y, &middle)?.mt()?)?)
        }
        Op::Argsort { .. } | Op::Custom => {
            unreachable!("integers are not recorded, and custom ops bring their own rule")
        }
    })
}

fn unary(op: Unary, site: &Site) -> Result<Derivative> {
    // Each rule reads one saved value: the result `y`, or else the operand `a`.
    let (formula, rule): (_, for<'a> fn([Term<'a>; 2]) -> Term<'a>) = match op {
        Unary::Neg => return Ok(("−{g}", site.grad.neg()?)),
        Unary::Sign | Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc | Unary::IsNan | Unary::IsInf => {
            return Ok(("0", site.zeros(0)));
        }
        Unary::Abs => ("{g} · sign({a})", |[g, a]| g * a.sign()),
        Unary::Relu => ("{g} where {a} > 0", |[g, y]| g.unless(y.le(0.0), 0.0)),
        Unary::Sqrt => ("{g} / (2 · {y})", |[g, y]| g / (y * 2.0)),
        Unary::Rsqrt => ("−{g} · {y}³ / 2", |[g, y]| g * (y * y * y * -0.5)),
        Unary::Exp => ("{g} · {y}", |[g, y]| g * y),
        Unary::Expm1 => ("{g} · ({y} + 1)", |[g, y]| g * (y + 1.0)),
        Unary::Log => ("{g} / {a}", |[g, a]| g / a),
        Unary::Log1p => ("{g} / ({a} + 1)", |[g, a]| g / (a + 1.0)),
        Unary::Sigmoid => ("{g} · {y} · (1 − {y})", |[g, y]| g * y * (1.0 - y)),
        Unary::Erf => ("{g} · 2/√π · exp(−{a}²)", |[g, a]| g * ((-(a * a)).exp() * FRAC_2_SQRT_PI)),
        Unary::Sin => ("{g} · cos({a})", |[g, a]| g * a.cos()),
        Unary::Cos => ("−{g} · sin({a})", |[g, a]| g * -a.sin()),
        Unary::Tan => ("{g} · (1 + {y}²)", |[g, y]| g * (1.0 + y * y)),
        Unary::Asin => ("{g} / √(1 − {a}²)", |[g, a]| g * (1.0 - a * a).rsqrt()),
        Unary::Acos => ("−{g} / √(1 − {a}²)", |[g, a]| g * -(1.0 - a * a).rsqrt()),
        Unary::Atan => ("{g} / (1 + {a}²)", |[g, a]| g / (1.0 + a * a)),
        Unary::Sinh => ("{g} · cosh({a})", |[g, a]| g * a.cosh()),
        Unary::Cosh => ("{g} · sinh({a})", |[g, a]| g * a.sinh()),
        Unary::Tanh => ("{g} · (1 − {y}²)", |[g, y]| g * (1.0 - y * y)),
    };
    let saved = if site.record.op.needs(0).output { site.output() } else { site.input(0) };
    Ok((formula, fuse([site.grad, &saved], rule)?))
}

fn binary(op: Binary, site: &Site, first: bool) -> Result<Derivative> {
    let (g, a, b, y) = (site.grad, || site.input(0), || site.input(1), || site.output());
    let of_operands = |rule: for<'a> fn([Term<'a>; 3]) -> Term<'a>| fuse([g, &a(), &b()], rule);
    // The smaller of two gets nothing from their maximum, and a tie is shared.
    let if_larger =
        |a: Tensor, b: Tensor| fuse([g, &a, &b], |[g, a, b]| g.unless(a.eq(b), g * 0.5).unless(a.lt(b), 0.0));
    Ok(match (op, first) {
        (Binary::Add, _) | (Binary::Sub | Binary::Fmod, true) => ("{g}", g.clone()),
        (Binary::Sub, false) => ("−{g}", g.neg()?),
        (Binary::Mul, true) => ("{g} · {b}", g.mul(b())?),
        (Binary::Mul, false) => ("{g} · {a}", g.mul(a())?),
        (Binary::Div, true) => ("{g} / {b}", g.div(b())?),
        (Binary::Div, false) => ("−{g} · {y} / {b}", fuse([g, &y(), &b()], |[g, y, b]| -g * (y / b))?),
        (Binary::Fmod, false) => ("−{g} · trunc({a} / {b})", of_operands(|[g, a, b]| -g * (a / b).trunc())?),
        // Both skip a flat spot at a base of 0, where the general formula gives NaN.
        (Binary::Pow, true) => {
            ("{g} · {b} · {a}^({b} − 1)", of_operands(|[g, a, b]| g * (b * a.pow((b - 1.0).unless(b.eq(0.0), 0.0))))?)
        }
        (Binary::Pow, false) => (
            "{g} · {y} · log({a})",
            fuse([g, &a(), &b(), &y()], |[g, a, b, y]| g * (y * a.log()).unless(a.eq(0.0).and(b.ge(0.0)), 0.0))?,
        ),
        (Binary::Atan2, true) => ("{g} · {b} / ({a}² + {b}²)", of_operands(|[g, a, b]| g * b * per_square(a, b))?),
        (Binary::Atan2, false) => ("−{g} · {a} / ({a}² + {b}²)", of_operands(|[g, a, b]| -g * a * per_square(a, b))?),
        (Binary::Max, true) => ("{g} where {a} > {b}", if_larger(a(), b())?),
        (Binary::Max, false) => ("{g} where {b} > {a}", if_larger(b(), a())?),
        (Binary::Min, true) => ("{g} where {a} < {b}", if_larger(b(), a())?),
        (Binary::Min, false) => ("{g} where {b} < {a}", if_larger(a(), b())?),
        (Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le, _) => ("0", site.zeros(usize::from(!first))),
    })
}

/// `1 / (a² + b²)`, and 0 at the origin, where PyTorch gives `atan2` no slope.
fn per_square<'a>(a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let square = a * a + b * b;
    (1.0 / square).unless(square.eq(0.0), 0.0)
}

fn unview(view: &View, site: &Site) -> Result<Derivative> {
    let g = site.grad;
    Ok(match view {
        View::Reshape(_) => ("{g}, reshaped back", g.reshaped(site.shape(0))?),
        View::Expand(_) => ("{g}", g.clone()),
        View::Permute(dims) => ("{g}, permuted back", g.view(View::Permute(inverse(dims)))?),
        View::Slice(_) | View::Diagonal => {
            ("{g}, and 0 elsewhere", apply(Op::Overwrite(view.clone()), &[&site.zeros(0), g])?)
        }
    })
}

fn reduce(op: Reduction, dims: &Shape, site: &Site) -> Result<Derivative> {
    let shape = site.shape(0);
    let kept: Shape = (0..shape.len()).map(|dim| if dims.contains(&dim) { 1 } else { shape[dim] }).collect();
    let g = site.grad.reshaped(&kept)?;
    Ok(match op {
        Reduction::Sum => ("{g}, for every term", g.expanded(shape)?),
        Reduction::Prod => ("{g} · the product of the other factors", g.mul(other_factors(&site.input(0), dims)?)?),
        Reduction::Max | Reduction::Min => {
            let winners = fuse([&site.input(0), &site.output().reshaped(&kept)?], |[a, y]| a.eq(y).cast(g.dtype()))?;
            let share = g.div(winners.reduce(Reduction::Sum, dims.clone(), true)?)?;
            ("{g}, shared among the elements equal to {y}", share.mul(winners)?)
        }
        Reduction::ArgMax | Reduction::ArgMin => ("0", site.zeros(0)),
    })
}

/// A product laid out as the input is, so that the gradient of a transposed weight needs no copy to be stored.
fn product_like(site: &Site, input: usize, left: &Tensor, right: &Tensor) -> Result<Tensor> {
    match site.edge(input).layout.strides[..] {
        [.., 1, column] if column > 1 => apply(Op::Matmul, &[&right.mt()?, &left.mt()?])?.mt(),
        _ => apply(Op::Matmul, &[left, right]),
    }
}

fn solve_transposed(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    apply(Op::Solve { checked: false }, &[&a.mt()?, b])
}

/// Rows moved `by` places towards their end, with `fill` coming in.
fn shifted(rows: &Tensor, by: usize, fill: f64) -> Result<Tensor> {
    let dim = rows.ndim() - 1;
    let len = rows.shape()[dim];
    let by = by.min(len);
    Tensor::joined(&[&rows.constant_like(fill).narrowed(dim, 0, by)?, &rows.narrowed(dim, 0, len - by)?], dim)
}

/// For each element, the product of those before it in its row.
fn earlier_factors(rows: &Tensor) -> Result<Tensor> {
    shifted(rows, 1, 1.0)?.scanned(true, rows.ndim() - 1)
}

/// For each element, the product of the others that it is reduced with. Dividing by it would fail at zeros.
fn other_factors(a: &Tensor, dims: &[usize]) -> Result<Tensor> {
    let order: Shape = (0..a.ndim()).filter(|dim| !dims.contains(dim)).chain(dims.iter().copied()).collect();
    let moved = a.view(View::Permute(order.clone()))?;
    let rows = moved.reshaped(&[a.count(&order[..a.ndim() - dims.len()]), a.count(dims)])?;
    let others = earlier_factors(&rows)?.mul(earlier_factors(&rows.reversed(1)?)?.reversed(1)?)?;
    others.reshaped(moved.shape())?.view(View::Permute(inverse(&order)))
}

/// The earlier factors times `r`, where `r[i] = g[i] + a[i + 1] · r[i + 1]`. Each round doubles the reach of `r`.
fn running_product(site: &Site) -> Result<Tensor> {
    let (a, last) = (site.input(0), site.grad.ndim() - 1);
    let mut r = site.grad.reversed(last)?;
    let mut carry = shifted(&a.reversed(last)?, 1, 0.0)?;
    for reach in (0..usize::BITS).map(|bit| 1 << bit).take_while(|&reach| reach < a.shape()[last]) {
        r = r.add(carry.mul(shifted(&r, reach, 0.0)?)?)?;
        carry = carry.mul(shifted(&carry, reach, 0.0)?)?;
    }
    earlier_factors(&a)?.mul(r.reversed(last)?)
}

fn inverse(permutation: &Shape) -> Shape {
    let mut inverse = permutation.clone();
    permutation.iter().enumerate().for_each(|(position, &dim)| inverse[dim] = position);
    inverse
}
