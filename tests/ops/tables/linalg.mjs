// Products, contractions, and the determinants, inverses and factors of square matrices.

import { broadcast, build, elementwise, indices, plain, range, total } from "../plain.mjs";
import { gives, gradientOf, throws } from "../scenario.mjs";

const SINGULAR = plain([1, 2, 2, 4]).reshaped([2, 2]);
const NOT_SQUARE = [[plain([[1, 2]])], /square/];
const NOT_VECTORS = [[plain([[1]]), plain([1])], /two vectors/];

const sizes = (d, count) => range(count).map(() => d.shape({ rank: 1, maxRank: 1 })[0]);
const batch = (d) => d.shape({ maxRank: 2 }).map((size) => Math.min(size, 2));
const ones = (...shape) => build(shape, () => 1);

/** Operands of these shapes, all floats or all integers. */
function operands(d, ...shapes) {
  const { dtype } = d.numbers([]);
  return shapes.map((shape) => (dtype === "float" ? d.float(shape) : d.int(shape)));
}

/** The sum of products by brute force, where `terms` has a label for each dim of each of `xs`. */
function contraction(xs, terms, output) {
  const size = {};
  for (const [i, term] of terms.entries()) {
    for (const [dim, label] of term.entries()) size[label] = broadcast([size[label] ?? 1], [xs[i].shape[dim]])[0];
  }
  const summed = Object.keys(size).filter((label) => !output.includes(label));
  const labels = [...output, ...summed];
  const product = (at) => xs.reduce((all, x, i) => all * x.at(terms[i].map((label) => at[labels.indexOf(label)])), 1);
  const [shape, inner] = [output, summed].map((group) => group.map((label) => size[label]));
  return build(shape, (index) => total(indices(inner).map((rest) => product([...index, ...rest]))), xs[0].dtype);
}

/** Labels for `count` dims that broadcast, and so line up from the end. */
const leading = (count) => range(Math.max(count, 0)).map((dim) => `.${count - dim}`);

function matmul(a, b) {
  const [rows, columns] = [a.ndim > 1 ? ["i"] : [], b.ndim > 1 ? ["j"] : []];
  const terms = [
    [...leading(a.ndim - 2), ...rows, "k"],
    [...leading(b.ndim - 2), "k", ...columns],
  ];
  return contraction([a, b], terms, [...leading(Math.max(a.ndim, b.ndim) - 2), ...rows, ...columns]);
}

function einsum(equation, ...xs) {
  const [left, right] = equation.replaceAll(" ", "").split("->");
  const labels = (term, width) => [...term.replace("...", ".")].flatMap((c) => (c === "." ? leading(width) : c));
  const widths = left.split(",").map((term, i) => xs[i].ndim - term.replace("...", "").length);
  const once = (left.match(/[a-z]/gi) ?? []).filter((letter) => left.split(letter).length === 2).sort();
  const terms = left.split(",").map((term, i) => labels(term, widths[i]));
  return contraction(xs, terms, labels(right ?? `...${once.join("")}`, Math.max(...widths)));
}

/** An equation with up to four operands, repeated labels, ellipses and dims that broadcast, and its operands. */
function equation(d) {
  const size = Object.fromEntries([..."abZ"].map((letter) => [letter, d.shape({ rank: 3 })[0]]));
  const shared = batch(d);
  const terms = range(d.integer(1, 4)).map(() => {
    const letters = range(d.integer(0, 3)).map(() => d.pick(..."abZ"));
    const squeezed = d.pick(..."abZ---");
    const [symbols, shape] = [[...letters], letters.map((letter) => (letter === squeezed ? 1 : size[letter]))];
    const place = d.integer(0, letters.length);
    if (d.flag()) return { letters, symbols, shape };
    return {
      letters,
      symbols: symbols.toSpliced(place, 0, "..."),
      shape: shape.toSpliced(place, 0, ...d.within(shared)),
    };
  });
  const kept = d.shuffled([...new Set(terms.flatMap(({ letters }) => letters)), "..."]).filter(() => d.flag());
  const text = terms.map(({ symbols }) => symbols.join("")).join(d.pick(",", ", ")) + d.pick("", `->${kept.join("")}`);
  return [text, ...operands(d, ...terms.map(({ shape }) => shape))];
}

function tensordot(a, b, { dims }) {
  const [own, others] = Array.isArray(dims) ? dims : [range(dims).map((i) => i - dims), range(dims)];
  const [left, right] = [range(a.ndim).map((dim) => `a${dim}`), range(b.ndim).map((dim) => `b${dim}`)];
  for (const [i, dim] of own.entries()) left[a.dim(dim)] = right[b.dim(others[i])] = `sum${i}`;
  const output = [...left, ...right].filter((label) => !label.startsWith("sum"));
  return contraction([a, b], [left, right], output);
}

/** Well-conditioned matrices. Unless they are `definite`, their rows are shuffled so that solving has to pivot. */
function matrices(d, { definite = false } = {}) {
  const n = d.roomy ? 3 : d.integer(0, 4);
  const x = d.float([...batch(d), n, n], -1, 1);
  const large = definite ? range(n) : d.shuffled(range(n));
  return build(x.shape, (index) => {
    const [i, j] = index.slice(-2);
    const value = definite && i < j ? x.at(index.toSpliced(-2, 2, j, i)) : x.at(index);
    return Math.fround(value + (large[i] === j ? n + 1 : 0));
  });
}

/** The rows of the matrix of `x` at the batch index `at`. */
const rowsOf = (x, at) => range(x.shape.at(-2)).map((i) => range(x.shape.at(-1)).map((j) => x.at([...at, i, j])));

function cofactor(rows, i, j) {
  return (-1) ** (i + j) * determinant(rows.toSpliced(i, 1).map((row) => row.toSpliced(j, 1)));
}

const determinant = (rows) => (rows.length ? total(rows[0].map((value, j) => value * cofactor(rows, 0, j))) : 1);
const det = (x) => build(x.shape.slice(0, -2), (at) => determinant(rowsOf(x, at)));

/** The matrices whose entries are `f(rows, i, j)`. */
const entrywise = (x, f) => build(x.shape, (index) => f(rowsOf(x, index.slice(0, -2)), ...index.slice(-2)));
const inv = (x) => entrywise(x, (rows, i, j) => cofactor(rows, j, i) / determinant(rows));

function solve(a, b) {
  if (b.ndim > 1 && String(b.shape) !== String(a.shape.slice(0, -1))) return matmul(inv(a), b);
  return einsum("...ij,...j->...i", inv(a), b);
}

function factor(rows, i, j) {
  if (j > i) return 0;
  const rest = rows[i][j] - total(range(j).map((k) => factor(rows, i, k) * factor(rows, j, k)));
  return i === j ? Math.sqrt(rest) : rest / factor(rows, j, j);
}

export default {
  matmul: {
    args(d) {
      const [[m, k, n], shared] = [sizes(d, 3), batch(d)];
      const [a, b] = [
        [...d.within(shared), m, k],
        [...d.within(shared), k, n],
      ];
      return d.roomy ? operands(d, a, b) : operands(d, d.pick(a, a, [k]), d.pick(b, b, [k]));
    },
    twin: matmul,
    rejects: [[ones(2, 3), ones(2, 3)], /3 columns against 2 rows/],
  },
  "matmul refuses a scalar": throws([2, [1]], (_, a, b) => a.matmul(b), /scalar/),
  "matmul does not promote": throws([[1], plain([1], "int32")], (_, a, b) => a.matmul(b), /float32.*int32/),
  dot: {
    args: (d) => sizes(d, 1).flatMap((n) => operands(d, [n], [n])),
    twin: matmul,
    rejects: NOT_VECTORS,
  },
  outer: {
    args: (d) => operands(d, sizes(d, 1), sizes(d, 1)),
    twin: (a, b) => einsum("i,j", a, b),
    rejects: NOT_VECTORS,
  },
  addmm: {
    args(d) {
      const [m, k, n] = sizes(d, 3);
      const options = d.pick({}, {}, { beta: 0 }, { alpha: -2 }, { beta: 3, alpha: 2 });
      return [...operands(d, d.within([m, n]), [m, k], [k, n]), options];
    },
    twin: (input, a, b, { beta = 1, alpha = 1 }) => elementwise((x, y) => beta * x + alpha * y)(input, matmul(a, b)),
    rejects: [[ones(2, 2), ones(1, 3), ones(3, 2)], /\[2, 2\]/],
  },
  "addmm ignores a NaN that beta zeroes": {
    ...gives([[NaN], [[2]], [[3]]], (_, input, a, b) => input.addmm(a, b, { beta: 0 }), [[6]]),
    cpuOnly: true,
  },
  trace: {
    args: (d) => operands(d, sizes(d, 2)),
    twin: (x) => plain(total(range(Math.min(...x.shape)).map((i) => x.at([i, i]))), x.dtype),
    rejects: [[ones(2, 2, 2)], /a matrix/],
  },
  einsum: { args: equation, twin: einsum, rejects: [["ij,jk", ones(2, 3), ones(2, 3)], /sizes 3 and 2/] },
  "einsum as people write it": {
    args(d) {
      const text = d.pick("bhqd,bhkd->bhqk", "bn,anm,bm->ba", "ij,jk,kl,li", "ijk,ikl->lji", "iij,jk->ki", "ji");
      const size = Object.fromEntries([...text].map((letter) => [letter, d.integer(2, 3)]));
      const terms = text.split("->")[0].split(",");
      return [text, ...terms.map((term) => d.float([...term].map((letter) => size[letter])))];
    },
    twin: einsum,
    rejects: [["ij->ii", ones(2, 2)], /label i is repeated/],
  },
  "einsum of a list": {
    args(d) {
      const [text, ...xs] = equation(d);
      return [text, xs];
    },
    twin: (text, xs) => einsum(text, ...xs),
    rejects: [["i,i", [ones(2)]], /2 operands, got 1/],
  },
  "einsum counts its operands": { rejects: [["i,i", ones(2)], /2 operands, got 1/] },
  "einsum counts dims": { rejects: [["ijk", ones(2, 2)], /operand 0 has 2 dims/] },
  "einsum takes diagonals of squares only": { rejects: [["ii", ones(1, 2)], /repeated label/] },
  tensordot: {
    args(d) {
      const [own, paired, others] = range(3).map(() => batch(d).map((size) => size && size + d.integer(0, 1)));
      const [a, b] = [
        [...own, ...paired],
        [...paired, ...others],
      ];
      if (d.flag()) return [...operands(d, a, b), { dims: paired.length }];
      const [p, q] = [a, b].map((shape) => d.shuffled(range(shape.length)));
      const dims = [paired.map((_, i) => p.indexOf(own.length + i)), paired.map((_, i) => q.indexOf(i) - q.length)];
      return [
        ...operands(
          d,
          p.map((dim) => a[dim]),
          q.map((dim) => b[dim]),
        ),
        { dims },
      ];
    },
    twin: tensordot,
    rejects: [[ones(2, 3), ones(2, 3), { dims: 1 }], /sizes 3 and 2/],
  },
  det: { args: (d) => [matrices(d)], twin: det, known: [[[SINGULAR], plain(0)]], rejects: NOT_SQUARE },
  "det of one element has a slope at 0": gives(
    [[[0]]],
    gradientOf((_, x) => x.det()),
    [[1]],
  ),
  slogdet: {
    args: (d) => [matrices(d)],
    twin: (x) => [Math.sign, (value) => Math.log(Math.abs(value))].map((f) => elementwise(f)(det(x))),
    known: [[[SINGULAR], [plain(0), plain(-Infinity)]]],
    rejects: NOT_SQUARE,
  },
  "slogdet has a flat sign": gives(
    [[[2]]],
    gradientOf((_, x) => x.slogdet()[0]),
    [[0]],
  ),
  "slogdet does not overflow": gives([[1e30, -1e30]], (_, x) => x.diag().slogdet(), -1, 60 * Math.LN10),
  inv: { args: (d) => [matrices(d)], twin: inv, rejects: [[SINGULAR], /singular/] },
  solve: {
    args(d) {
      const a = matrices(d);
      const [n, shared] = [a.shape.at(-1), a.shape.slice(0, -2)];
      const columns = [n, d.integer(1, 3)];
      return [a, d.float(d.pick([n], [...shared, n], [...d.within(shared), ...columns], [2, ...shared, ...columns]))];
    },
    twin: solve,
    rejects: [[SINGULAR, ones(2)], /singular/],
  },
  "solve counts rows": { rejects: [[ones(2, 2), ones(3, 2)], /2 rows/] },
  cholesky: {
    args: (d) => [matrices(d, { definite: true }), { upper: d.flag() }],
    // The gradient is that among symmetric matrices, as in PyTorch, so finite differences have to stay among them.
    call: (_, x, options) => x.add(x.transpose(-1, -2)).div(2).cholesky(options),
    twin: (x, { upper }) => entrywise(x, (rows, i, j) => (upper ? factor(rows, j, i) : factor(rows, i, j))),
    rejects: [[SINGULAR], /positive.definite/],
  },
  "cholesky has a symmetric gradient": gives(
    [plain([4, 2, 2, 2]).reshaped([2, 2])],
    gradientOf((_, x) => x.cholesky().slice(1, 0)),
    plain([-0.125, 0.25, 0.25, 0]).reshaped([2, 2]),
  ),
};
