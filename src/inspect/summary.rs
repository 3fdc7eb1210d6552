//! Statistics of a tensor's elements, in one pass and without a copy for the host.

use crate::graph::value::{Packed, PackedKind};
use crate::graph::{Span, Tensor, Value, View};
use crate::layout::{Device, Element, Result};
use crate::ops::ops;

/// Everything but the last two counts is over the finite elements.
#[derive(Clone, Copy)]
struct Statistics {
    min: f64,
    max: f64,
    sum: f64,
    squares: f64,
    zeros: usize,
    nans: usize,
    infinities: usize,
}

impl Statistics {
    fn of<T: Element>(elements: &[T]) -> Self {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        let mut all = Self { min, max, sum: 0.0, squares: 0.0, zeros: 0, nans: 0, infinities: 0 };
        for element in elements {
            let value = element.to_f64();
            if value.is_finite() {
                // Plain comparisons, since `f64::min` pays to handle a NaN that cannot be here.
                all.min = if value < all.min { value } else { all.min };
                all.max = if value > all.max { value } else { all.max };
                all.sum += value;
                all.squares += value * value;
                all.zeros += usize::from(value == 0.0);
            } else {
                all.nans += usize::from(value.is_nan());
                all.infinities += usize::from(value.is_infinite());
            }
        }
        all
    }

    /// `[min, max, mean, rms]` of `count` elements. The bounds keep them right where a `float64` sum leaves its range.
    fn moments(self, count: usize) -> [f64; 4] {
        let finite = (count - self.nans - self.infinities) as f64;
        if finite == 0.0 {
            return [0.0; 4];
        }
        let largest = self.max.max(-self.min);
        let rms = (self.squares / finite).sqrt().max(largest / finite.sqrt()).min(largest);
        [self.min, self.max, (self.sum / finite).max(self.min).min(self.max), rms]
    }
}

/// The elements of a tensor on the CPU, or of a constant on any device.
fn elements(tensor: &Tensor) -> Result<Packed> {
    match tensor.as_constant() {
        Some(value) => Tensor::constant(value, tensor.shape(), tensor.dtype(), Device::Cpu).read(),
        None => tensor.read(),
    }
}

struct Host;

#[ops(internal)]
impl Host {
    /// `[min, max, mean, rms, count, zeros, nans, infinities]`, followed by the elements of the leading `corner`.
    #[returns = "Float64Array"]
    fn summarize(tensor: &Tensor, corner: &[usize]) -> Result<Value> {
        let all = elements(tensor)?;
        let statistics = match all.kind {
            PackedKind::F32 => Statistics::of::<f32>(bytemuck::cast_slice(all.bytes())),
            PackedKind::I32 => Statistics::of::<i32>(bytemuck::cast_slice(all.bytes())),
            _ => Statistics::of::<f64>(bytemuck::cast_slice(all.bytes())),
        };
        let counts = [all.len, statistics.zeros, statistics.nans, statistics.infinities].map(|count| count as f64);
        let head = [statistics.moments(all.len), counts];
        let head = head.as_flattened();

        let spans = corner.iter().enumerate().map(|(dim, &len)| Span { dim, start: 0, len, step: 1 });
        let layout = View::Slice(spans.collect()).of(tensor.layout()).expect("a slice always has a layout");
        let kept = elements(&tensor.alias(layout))?;
        let fill = |bytes: &mut [u8]| {
            for (i, out) in bytemuck::cast_slice_mut::<_, f64>(bytes).iter_mut().enumerate() {
                *out = head.get(i).copied().unwrap_or_else(|| kept.get(i - head.len()));
            }
        };
        Ok(Value::Packed(Box::new(Packed::new(PackedKind::F64, head.len() + kept.len, fill)?)))
    }
}
