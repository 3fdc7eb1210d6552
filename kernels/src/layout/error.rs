//! The one error type, which JavaScript sees as `TensorError`.

use std::fmt;

/// The result of anything that a caller can get wrong.
pub type Result<T> = std::result::Result<T, Error>;

/// What sort of mistake an [`Error`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Shapes or dims that do not fit the op or each other.
    Shape,
    /// An element type that the op does not take.
    DType,
    /// Tensors on different devices, or a GPU that is missing, lost or too small.
    Device,
    /// Any other bad argument.
    Argument,
    /// Values that the op cannot work on, such as an index out of range.
    Data,
    /// A derivative that cannot be taken.
    Autodiff,
    /// Something that a compiled function cannot do.
    Trace,
    /// A file that cannot be read or written.
    File,
    /// Memory ran out.
    OutOfMemory,
    /// The caller's own function failed.
    Callback,
}

/// A mistake, with the op that met it and the shapes that op was given.
#[derive(Clone, Debug)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug)]
struct Report {
    kind: ErrorKind,
    message: String,
    op: Option<&'static str>,
    shapes: Vec<Vec<usize>>,
}

impl Error {
    /// An error whose message should say what was expected and what came instead.
    #[cold]
    #[inline(never)]
    pub fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Report { kind, message: message.to_string(), op: None, shapes: Vec::new() }))
    }

    /// Names the op that failed. Formulas nest, and the outermost op, which the user called, is named last.
    #[cold]
    pub fn in_op(mut self, op: &'static str, shapes: Vec<Vec<usize>>) -> Self {
        self.0.op = Some(op);
        self.0.shapes = shapes;
        self
    }

    /// What sort of mistake this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The op that the user called, if the error arose in one.
    pub fn op(&self) -> Option<&'static str> {
        self.0.op
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHAPES_SHOWN: usize = 8;
        let Report { message, op, shapes, .. } = &*self.0;
        let Some(op) = op else { return f.write_str(message) };
        f.write_str(op)?;
        for (i, shape) in shapes.iter().take(SHAPES_SHOWN).enumerate() {
            write!(f, "{}{shape:?}", if i == 0 { " of " } else { ", " })?;
        }
        write!(f, "{}: {message}", if shapes.len() > SHAPES_SHOWN { ", …" } else { "" })
    }
}

impl std::error::Error for Error {}

/// Bad values, which only a kernel can find. The CPU reports them at once and the GPU at the next read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs, reason = "the messages below describe them")]
pub enum Fault {
    IndexOutOfRange,
    DivisionByZero,
    Singular,
    NotPositiveDefinite,
    BadProbability,
    NegativeDeviation,
}

impl Fault {
    /// Every fault, in the order of their discriminants.
    pub const ALL: [Self; 6] = [
        Self::IndexOutOfRange,
        Self::DivisionByZero,
        Self::Singular,
        Self::NotPositiveDefinite,
        Self::BadProbability,
        Self::NegativeDeviation,
    ];

    /// What went wrong, in words.
    pub fn message(self) -> &'static str {
        match self {
            Self::IndexOutOfRange => "an index is out of range",
            Self::DivisionByZero => "an integer was divided by zero",
            Self::Singular => "the matrix is singular",
            Self::NotPositiveDefinite => "the matrix is not positive definite",
            Self::BadProbability => "a probability is out of range",
            Self::NegativeDeviation => "a standard deviation is negative",
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::new(ErrorKind::Data, format_args!("{}", fault.message()))
    }
}

/// Returns an error of the given [`ErrorKind`], with a formatted message.
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::layout::Error::new($crate::layout::ErrorKind::$kind, format_args!($($message)+)))
    };
}

/// Calls [`bail!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => {}
            false => $crate::layout::bail!($($error)+),
        }
    };
}
