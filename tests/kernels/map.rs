//! Elementwise expressions over every kind of operand. Their arithmetic is exact, so results have to be too.

use gradlens::backend::{self, Array, Binary, Expr, Instr, Kernel, Reg, Storage, Unary};
use gradlens::layout::{DType, Fault, Layout};

use crate::functions::{binary, unary};
use crate::support::{FILLER, Grid, Rig, convert, describe};

/// Whole numbers up to this are exact in every dtype.
const EXACT: f64 = 1e6;

/// A random expression as it grows, with its inputs and the values of each of its registers.
#[derive(Default)]
pub struct Program {
    pub expr: Expr,
    pub inputs: Vec<Array>,
    pub registers: Vec<Grid>,
}

impl Program {
    /// A program of about `len` instructions and no outputs yet.
    pub fn random(rig: &mut Rig, shape: &[usize], len: usize) -> Self {
        let mut program = Self::default();
        let plain = rig.rng.usize(..3) == 0;
        while program.registers.len() < len {
            if program.inputs.is_empty() || rig.rng.usize(..4) == 0 {
                let (array, grid) = random_input(rig, shape, plain);
                program.load(array, grid);
            } else {
                program.extend(rig);
            }
        }
        program
    }

    fn load(&mut self, array: Array, grid: Grid) -> Reg {
        let reg = self.expr.push(Instr::Load(self.inputs.len() as u16), grid.dtype);
        self.inputs.push(array);
        self.registers.push(grid);
        reg
    }

    /// Adds a random instruction, unless its values would be too large to stay exact.
    fn extend(&mut self, rig: &mut Rig) {
        let len = self.registers.len() as Reg;
        let of_dtype = |dtype| (0..len).filter(|&reg| self.expr.dtype(reg) == dtype).collect::<Vec<_>>();
        let a = if rig.rng.bool() { len - 1 } else { rig.rng.u16(..len) };
        let (dtype, conditions) = (self.expr.dtype(a), of_dtype(DType::Bool));
        let b = rig.pick(&of_dtype(dtype));
        let (instr, result) = match rig.rng.usize(..8) {
            0 => (Instr::Cast(a), rig.dtype(DType::Bool)),
            1 if !conditions.is_empty() => (Instr::Select(rig.pick(&conditions), a, b), dtype),
            2 if dtype != DType::Bool => (Instr::Unary(rig.pick(&[Unary::Neg, Unary::Abs, Unary::Relu]), a), dtype),
            3..7 if dtype != DType::Bool => {
                (Instr::Binary(rig.pick(&[Binary::Add, Binary::Sub, Binary::Mul]), a, b), dtype)
            }
            _ => {
                let op = rig.pick(&[Binary::Max, Binary::Min, Binary::Lt, Binary::Ne]);
                (Instr::Binary(op, a, b), op.result(dtype))
            }
        };
        let grid = Grid::from_fn(result, &self.registers[0].shape, |i| {
            let value = |reg: Reg| self.registers[usize::from(reg)].values[i];
            match instr {
                Instr::Unary(op, a) => unary(op, value(a), dtype),
                Instr::Binary(op, a, b) => binary(op, value(a), value(b), dtype),
                Instr::Select(condition, a, b) => value(if value(condition) != 0.0 { a } else { b }),
                _ => value(a),
            }
        });
        if grid.values.iter().all(|value| value.abs() <= EXACT) {
            self.expr.push(instr, result);
            self.registers.push(grid);
        }
    }

    /// Makes `outputs` the results, runs the program into `targets`, and checks every element of their buffers.
    async fn check(mut self, rig: &Rig, outputs: &[Reg], targets: &[Array]) {
        let mut buffers = Vec::new();
        for (&reg, target) in outputs.iter().zip(targets) {
            let mut buffer = rig.read_buffer(target).await.unwrap();
            for (i, &value) in self.registers[usize::from(reg)].values.iter().enumerate() {
                buffer.values[target.layout.position(i)] = value;
            }
            buffers.push(buffer);
        }
        self.expr.outputs = outputs.into();
        let kernel = Kernel::Map(self.expr);
        backend::launch(&kernel, &self.inputs, targets).unwrap();
        let case = describe(&kernel, &[&self.inputs, targets].concat());
        for (target, expected) in targets.iter().zip(buffers) {
            rig.read_buffer(target).await.unwrap().assert_equals(&expected.values, &case);
        }
    }
}

/// An input in memory, a constant or an index. A `plain` one is contiguous or constant.
fn random_input(rig: &mut Rig, shape: &[usize], plain: bool) -> (Array, Grid) {
    let dtype = rig.dtype(DType::Bool);
    match rig.rng.usize(..8) {
        0 | 1 => {
            let value = convert(rig.rng.i32(-3..=3).into(), dtype);
            (rig.constant(value, dtype, shape), Grid::from_fn(dtype, shape, |_| value))
        }
        _ if plain => {
            let grid = rig.integers(dtype, shape, 9);
            (rig.upload(&grid), grid)
        }
        2 => {
            let counted: Vec<_> = shape.iter().map(|&size| rig.pick(&[1, size])).collect();
            let layout = Layout { offset: rig.rng.usize(..3), ..Layout::contiguous(&counted).expand(shape) };
            let grid = Grid::from_fn(DType::I32, shape, |i| layout.position(i) as f64);
            (rig.virtual_array(Storage::Index, DType::I32, layout), grid)
        }
        _ => rig.input(shape, |rig, shape| rig.integers(dtype, shape, 9)),
    }
}

async fn check_random_program(rig: &mut Rig, most: usize, len: usize, outputs: usize) {
    let shape = rig.shape(0..=5, most);
    let program = Program::random(rig, &shape, len);
    let outputs: Vec<_> =
        (0..outputs).map(|i| if i == 0 { len as Reg - 1 } else { rig.rng.u16(..len as Reg) }).collect();
    let targets = outputs.iter().map(|&reg| {
        let blank = Grid::from_fn(program.expr.dtype(reg), &shape, |_| FILLER);
        if rig.rng.bool() { rig.upload(&blank) } else { rig.place(&blank) }
    });
    let targets: Vec<_> = targets.collect();
    program.check(rig, &outputs, &targets).await;
}

pub async fn copies(rig: &mut Rig) {
    for _ in 0..rig.trials(300) {
        check_random_program(rig, 5000, 1, 1).await;
    }
}

pub async fn random_expressions(rig: &mut Rig) {
    for _ in 0..rig.trials(400) {
        let (most, len, outputs) = (rig.pick(&[40, 4000]), rig.rng.usize(2..10), rig.rng.usize(1..=3));
        check_random_program(rig, most, len, outputs).await;
    }
}

pub async fn long_expressions(rig: &mut Rig) {
    for _ in 0..rig.trials(12) {
        let len = rig.rng.usize(40..200);
        check_random_program(rig, 2000, len, 6).await;
    }
    check_random_program(rig, 300_000, 4, 2).await;
}

pub async fn writes_in_place(rig: &mut Rig) {
    for _ in 0..rig.trials(200) {
        let (most, dtype) = (rig.pick(&[40, 3000]), rig.dtype(DType::I32));
        let (shape, strided) = (rig.shape(0..=3, most), rig.rng.bool());
        let mut program = Program::default();
        for _ in 0..3 {
            let grid = rig.integers(dtype, &shape, 9);
            program.load(if strided { rig.place(&grid) } else { rig.upload(&grid) }, grid);
        }
        for _ in 0..rig.rng.usize(..6) {
            program.extend(rig);
        }
        let candidates: Vec<_> =
            (0..program.registers.len() as Reg).filter(|&r| program.expr.dtype(r) == dtype).collect();
        let targets = program.inputs[..rig.rng.usize(1..=3)].to_vec();
        let outputs: Vec<_> = targets.iter().map(|_| rig.pick(&candidates)).collect();
        program.check(rig, &outputs, &targets).await;
    }
}

pub async fn failed_requirements(rig: &mut Rig) {
    for len in [1, 7, 100, 40_001] {
        let mut expr = Expr::default();
        let (condition, value) = (expr.push(Instr::Load(0), DType::Bool), expr.push(Instr::Load(1), DType::F32));
        let checked = expr.push(Instr::Require(Fault::Singular, condition, value), DType::F32);
        let kernel = Kernel::Map(expr.returning(checked));
        let values = rig.integers(DType::F32, &[len], 9);
        for failing in [Some(0), Some(len - 1), None] {
            let conditions = Grid::from_fn(DType::Bool, &[len], |i| f64::from(Some(i) != failing));
            let inputs = [rig.place(&conditions), rig.place(&values)];
            let outcome = rig.try_run(&kernel, &inputs, [(DType::F32, &[len])]).await;
            match failing {
                Some(_) => assert!(outcome.unwrap_err().to_string().contains(Fault::Singular.message())),
                None => outcome.unwrap()[0].assert_equals(&values.values, "a requirement that is met"),
            }
        }
    }
}
