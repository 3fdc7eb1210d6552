//! Where a tensor's elements lie in its buffer. Callers have validated the arguments.

use smallvec::SmallVec;

use super::Shape;

/// The step, in elements, along each dim. Zero broadcasts and a negative step runs backwards.
pub type Strides = SmallVec<isize, 4>;

/// Places the element at `index` at `offset + index · strides`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The size of each dim.
    pub shape: Shape,
    /// The step along each dim.
    pub strides: Strides,
    /// The position of the first element.
    pub offset: usize,
}

impl Clone for Layout {
    fn clone(&self) -> Self {
        Self { shape: copied(&self.shape), strides: copied(&self.strides), offset: self.offset }
    }
}

/// A short list is filled in place, since in WebAssembly a call of `memory.copy` costs more than a small op's kernel.
#[inline(always)]
pub(super) fn copied<T: Copy + Default>(items: &[T]) -> SmallVec<T, 4> {
    match items.len() {
        len @ 0..=4 => {
            SmallVec::inline_with_length(std::array::from_fn(|i| items.get(i).copied().unwrap_or_default()), len)
        }
        _ => SmallVec::from(items),
    }
}

#[inline(always)]
fn zeros(len: usize) -> Strides {
    if len <= 4 { Strides::inline_with_length([0; 4], len) } else { smallvec::from_elem(0, len) }
}

impl Layout {
    /// Row-major order from the start of a buffer.
    pub fn contiguous(shape: &[usize]) -> Self {
        let mut strides = zeros(shape.len());
        let mut step = 1;
        for (stride, &size) in strides.iter_mut().zip(shape).rev() {
            *stride = step;
            step *= size.max(1) as isize;
        }
        Self { shape: copied(shape), strides, offset: 0 }
    }

    /// The number of dims.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.shape.iter().product()
    }

    /// The size and stride of each dim.
    pub fn dims(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// Whether the elements are adjacent and in row-major order. They may start at any offset.
    pub fn is_contiguous(&self) -> bool {
        let mut step = 1;
        for (size, stride) in self.dims().rev() {
            if size != 1 && stride != step {
                return self.shape.contains(&0);
            }
            step *= size as isize;
        }
        true
    }

    /// Whether several elements share one place, as they do after `expand`.
    pub fn is_broadcast(&self) -> bool {
        self.dims().any(|(size, stride)| size > 1 && stride == 0)
    }

    /// The position in the buffer of the element that comes `index`th in row-major order.
    pub fn position(&self, mut index: usize) -> usize {
        let mut position = self.offset;
        for (size, stride) in self.dims().rev() {
            position = position.wrapping_add_signed((index % size) as isize * stride);
            index /= size;
        }
        position
    }

    /// Repeats the elements to fill `shape`, which this layout's shape broadcasts to.
    pub fn expand(&self, shape: &[usize]) -> Self {
        let mut strides = zeros(shape.len());
        for (target, (size, stride)) in strides.iter_mut().rev().zip(self.dims().rev()) {
            *target = if size == 1 { 0 } else { stride };
        }
        Self { shape: copied(shape), strides, offset: self.offset }
    }

    /// Keeps the given dims, in the given order. A dim that is left out stays at index 0.
    pub fn permute(&self, dims: &[usize]) -> Self {
        Self {
            shape: dims.iter().map(|&dim| self.shape[dim]).collect(),
            strides: dims.iter().map(|&dim| self.strides[dim]).collect(),
            offset: self.offset,
        }
    }

    /// Keeps `len` indices of `dim`, going from `start` in steps of `step`.
    pub fn slice(&self, dim: usize, start: usize, len: usize, step: isize) -> Self {
        let mut layout = self.clone();
        layout.shape[dim] = len;
        if layout.numel() > 0 {
            layout.offset = self.offset.wrapping_add_signed(start as isize * self.strides[dim]);
        }
        if len > 1 {
            layout.strides[dim] *= step;
        }
        layout
    }

    /// Replaces the last two dims, which have one size, with their diagonal.
    pub fn diagonal(&self) -> Self {
        let mut layout = self.clone();
        layout.shape.pop();
        let inner = layout.strides.pop().unwrap_or_default();
        if let Some(stride) = layout.strides.last_mut() {
            *stride += inner;
        }
        layout
    }

    /// The same elements in the same order under another shape, if strides can express that.
    pub fn reshape(&self, shape: &[usize]) -> Option<Self> {
        let mut layout = Self { offset: self.offset, ..Self::contiguous(shape) };
        if self.is_contiguous() {
            return Some(layout);
        }
        // Each evenly spaced run of the old layout has to split into whole new dims.
        let mut runs = [self.clone()];
        coalesce(&mut runs);
        let mut runs = runs[0].dims().rev();
        let (mut left, mut step) = (1, 1);
        for (stride, &size) in layout.strides.iter_mut().zip(shape).rev() {
            if left == 1 && size > 1 {
                (left, step) = runs.next()?;
            }
            if left % size != 0 {
                return None;
            }
            *stride = step;
            (left, step) = (left / size, step.wrapping_mul(size as isize));
        }
        Some(layout)
    }
}

/// Rewrites layouts of one shape with as few dims as possible, keeping their common order of elements.
pub fn coalesce(layouts: &mut [Layout]) {
    let Some(rank) = layouts.first().map(Layout::rank) else { return };
    let mut kept = 0;
    for dim in 0..rank {
        let size = layouts[0].shape[dim];
        if size == 1 {
            continue;
        }
        let joins =
            kept > 0 && layouts.iter().all(|l| l.strides[kept - 1] == l.strides[dim].wrapping_mul(size as isize));
        kept += usize::from(!joins);
        for layout in layouts.iter_mut() {
            layout.shape[kept - 1] = if joins { layout.shape[kept - 1] * size } else { size };
            layout.strides[kept - 1] = layout.strides[dim];
        }
    }
    for layout in layouts {
        layout.shape.truncate(kept);
        layout.strides.truncate(kept);
    }
}
