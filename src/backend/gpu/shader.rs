//! All that a shader's text depends on, and the WGSL that is printed around its template.
//!
//! Sizes, strides, offsets and the values of constants are not part of it. They are fields of the parameter block `p`.
//! A template reaches an operand `x` through `read_x(at)` and `write_x(at, value)`. `seek_row(i)` moves all operands to
//! index `i` of the axis `row`, and `at_x()` is where that has left `x`. `evaluate()` runs the expression there.

use std::fmt::Write;

use super::scalar::{self, type_name};
use super::template::{Template, wgsl};
use crate::backend::{Expr, Instr};
use crate::layout::{DType, Fault};

/// Appends formatted text, which cannot fail.
macro_rules! put {
    ($text:expr, $($format:tt)+) => {{
        let _ = write!($text, $($format)+);
    }};
}

/// Where an operand's elements come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Binding(usize),
    /// Its parameter holds the value's bits in place of an offset.
    Constant,
    Index,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    pub name: &'static str,
    /// Tells apart the inputs, or the outputs, of the expression.
    pub number: Option<usize>,
    pub dtype: DType,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Binding {
    pub dtype: DType,
    pub writable: bool,
    /// Whether it is read four aligned elements at a time.
    pub vectors: bool,
}

/// A run of dims that the template counts through as one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Axis {
    pub name: &'static str,
    pub rank: usize,
    /// How many operands, from the first, move along it.
    pub operands: usize,
}

/// The parameter block holds, in this order: `pairs`, `scalars`, each operand's offset, and for each axis its number
/// of indices and then, dim by dim, the size and each operand's stride.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shader {
    pub template: &'static Template,
    /// What `T` stands for.
    pub dtype: DType,
    pub constants: Vec<(&'static str, usize)>,
    pub pairs: Vec<&'static str>,
    pub scalars: Vec<&'static str>,
    pub operands: Vec<Operand>,
    pub axes: Vec<Axis>,
    pub bindings: Vec<Binding>,
    /// Whether it can report faults, through one more binding.
    pub faults: bool,
    pub expr: Option<Expr>,
    /// How many runs it does at once, each with buffers and parameters of its own.
    pub twins: usize,
}

static MAIN: Template = Template(&[wgsl!("main")]);

impl Shader {
    /// The bindings of each twin in turn.
    pub fn all_bindings(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().cycle().take(self.twins * self.bindings.len())
    }

    /// The whole WGSL module.
    pub fn source(&self) -> String {
        let mut text = String::new();
        put!(text, "const TWINS = {};\n", self.twins);
        MAIN.expand(&[("BINDINGS", self.all_bindings().count()), ("MERGED", self.twins - 1)], &mut text);
        put!(text, "alias T = {};\n", type_name(self.dtype));
        for (name, value) in &self.constants {
            put!(text, "const {name} = {value};\n");
        }
        self.put_parameters(&mut text);
        self.put_bindings(&mut text);
        for (k, operand) in self.operands.iter().enumerate() {
            self.put_operand(k, operand, &mut text);
        }
        self.axes.iter().for_each(|&axis| put_axis(axis, &mut text));
        if let Some(expr) = &self.expr {
            self.put_expr(expr, &mut text);
        }
        self.template.expand(&self.constants, &mut text);
        scalar::append_functions(&mut text);
        text
    }

    fn put_parameters(&self, text: &mut String) {
        put!(text, "struct Params {{ @align(16) ");
        self.pairs.iter().for_each(|name| put!(text, "{name}: vec2<i32>,"));
        self.scalars.iter().for_each(|name| put!(text, "{name}: i32,"));
        (0..self.operands.len()).for_each(|k| put!(text, "offset{k}: i32,"));
        for &Axis { name: axis, rank, operands } in &self.axes {
            put!(text, "{axis}_count: i32,");
            for dim in 0..rank {
                put!(text, "{axis}_size{dim}: i32,");
                (0..operands).for_each(|k| put!(text, "{axis}_stride{dim}_{k}: i32,"));
            }
        }
        put!(text, "}}\n");
    }

    fn put_bindings(&self, text: &mut String) {
        for (i, binding) in self.all_bindings().enumerate() {
            let access = if binding.writable { "read_write" } else { "read" };
            let element = if binding.vectors { "vec4<f32>" } else { type_name(binding.dtype) };
            put!(text, "@group(0) @binding({i}) var<storage, {access}> buffer{i}: array<{element}>;\n");
        }
        if self.faults {
            let last = self.all_bindings().count();
            put!(text, "@group(0) @binding({last}) var<storage, read_write> faults: atomic<u32>;\n");
            put!(text, "const OUT_OF_RANGE = {};\n", Fault::IndexOutOfRange as usize);
            put!(text, "const NOT_POSITIVE_DEFINITE = {};\n", Fault::NotPositiveDefinite as usize);
        }
    }

    fn put_operand(&self, k: usize, operand: &Operand, text: &mut String) {
        let name = operand.number.map_or_else(|| operand.name.into(), |number| format!("{}{number}", operand.name));
        let ty = type_name(operand.dtype);
        put!(text, "fn at_{name}() -> i32 {{ return p.offset{k}");
        self.axes.iter().filter(|axis| k < axis.operands).for_each(|axis| put!(text, " + {}_shift{k}", axis.name));
        put!(text, "; }}\nfn read_{name}(at: i32) -> ");
        match operand.source {
            Source::Constant => put!(text, "{ty} {{ return bitcast<{ty}>(p.offset{k}); }}\n"),
            Source::Index => put!(text, "i32 {{ return at; }}\n"),
            Source::Binding(i) if self.bindings[i].vectors => {
                put!(text, "vec4<f32> {{ return buffer{i}[at >> 2]; }}\n")
            }
            Source::Binding(i) => {
                put!(text, "{ty} {{ var value: {ty};");
                self.put_access(i, ["value = ", ""], text);
                put!(text, " return value; }}\n");
                if self.bindings[i].writable {
                    put!(text, "fn write_{name}(at: i32, value: {ty}) {{");
                    self.put_access(i, ["", " = value"], text);
                    put!(text, " }}\n");
                }
            }
        }
    }

    /// A statement around element `at` of the running twin's binding.
    fn put_access(&self, binding: usize, [before, after]: [&str; 2], text: &mut String) {
        for twin in (0..self.twins).rev() {
            if twin > 0 {
                put!(text, " if (twin == {twin})");
            }
            put!(text, " {{ {before}buffer{}[at]{after}; }}", binding + twin * self.bindings.len());
            if twin > 0 {
                put!(text, " else");
            }
        }
    }

    /// An expression writes its outputs if they are operands, and otherwise returns its one output. If its input 0 is
    /// no operand, that is a parameter.
    fn put_expr(&self, expr: &Expr, text: &mut String) {
        let has = |name| self.operands.iter().any(|operand| (operand.name, operand.number) == (name, Some(0)));
        let given = !has("in") && expr.code.iter().any(|&(instr, _)| instr == Instr::Load(0));
        let returns = if has("out") { "" } else { "-> T" };
        put!(text, "fn evaluate({}) {returns} {{\n", if given { "given: T" } else { "" });
        for (reg, &(instr, dtype)) in expr.code.iter().enumerate() {
            put!(text, "let r{reg} = ");
            match instr {
                Instr::Load(0) if given => put!(text, "given"),
                Instr::Load(i) => put!(text, "read_in{i}(at_in{i}())"),
                _ => put_instr(expr, instr, dtype, text),
            }
            put!(text, ";\n");
            if let Instr::Require(fault, condition, _) = instr {
                put!(text, "if (r{condition} == 0) {{ fault({}); }}\n", fault as usize);
            }
        }
        for (i, reg) in expr.outputs.iter().enumerate() {
            match has("out") {
                true => put!(text, "write_out{i}(at_out{i}(), r{reg});\n"),
                false => put!(text, "return r{reg};\n"),
            }
        }
        put!(text, "}}\n");
    }
}

fn put_axis(Axis { name: axis, rank, operands }: Axis, text: &mut String) {
    put!(text, "fn seek_{axis}(index: i32) {{\nlet rest{rank} = index;\n");
    for dim in (1..rank).rev() {
        let (next, size) = (dim + 1, format_args!("p.{axis}_size{dim}"));
        put!(text, "let rest{dim} = i32(u32(rest{next}) / u32({size}));\n");
        put!(text, "let index{dim} = rest{next} - rest{dim} * {size};\n");
    }
    for k in 0..operands {
        put!(text, "{axis}_shift{k} = rest1 * p.{axis}_stride0_{k}");
        (1..rank).for_each(|dim| put!(text, " + index{dim} * p.{axis}_stride{dim}_{k}"));
        put!(text, ";\n");
    }
    put!(text, "}}\n");
    (0..operands).for_each(|k| put!(text, "var<private> {axis}_shift{k}: i32;\n"));
}

fn put_instr(expr: &Expr, instr: Instr, dtype: DType, text: &mut String) {
    let mut operands = Vec::new();
    instr.map_operands(|reg| {
        operands.push(reg);
        reg
    });
    for letter in scalar::code(instr, expr.dtype(operands[0]), dtype).chars() {
        match letter {
            'A'..='C' => put!(text, "r{}", operands[letter as usize - 'A' as usize]),
            'T' => text.push_str(type_name(dtype)),
            _ => text.push(letter),
        }
    }
}
