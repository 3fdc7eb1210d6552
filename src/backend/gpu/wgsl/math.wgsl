// Scalar functions as PyTorch defines them. WGSL's own are too inexact near zero, or undefined at the edges.
// A shader gets only the paragraphs whose function it names, so a function comes before those that it calls.
fn fault(code: i32) {
  atomicOr(&faults, 1u << u32(code));
}

fn whole_divide(a: i32, b: i32) -> i32 {
  return select(a / b, 0, b == 0);
}

fn whole_remainder(a: i32, b: i32) -> i32 {
  return select(a - a / b * b, 0, b == 0);
}

fn whole_power(base: i32, exponent: i32) -> i32 {
  var result = 1;
  var square = base;
  for (var bits = u32(exponent); bits > 0; bits >>= 1) {
    result *= select(1, square, (bits & 1) == 1);
    square *= square;
  }
  return select(result, 0, (exponent < 0) & (abs(base) != 1));
}

fn to_whole(x: f32) -> i32 {
  return select(select(i32(x), 0x7fffffff, x >= 0x1p31f), 0, is_nan(x));
}

fn maximum(a: f32, b: f32) -> f32 {
  return select(b, a, (a > b) | is_nan(a));
}

fn minimum(a: f32, b: f32) -> f32 {
  return select(b, a, (a < b) | is_nan(a));
}

// Long division of the mantissas, which is exact.
fn float_remainder(a: f32, b: f32) -> f32 {
  let top = frexp(abs(a));
  let bottom = frexp(abs(b));
  let divisor = u32(bottom.fract * 0x1p24f);
  var rest = u32(top.fract * 0x1p24f) % divisor;
  for (var gap = clamp(top.exp - bottom.exp, 0, 280); gap > 0; gap -= 8) {
    rest = (rest << u32(min(gap, 8))) % divisor;
  }
  let result = select(with_sign(ldexp(f32(rest) * 0x1p-23f, bottom.exp - 1), a), a, abs(a) < abs(b));
  return select(result, from_bits(0x7fc00000u), (b == 0) | is_nan(b) | is_nan(a) | is_inf(a));
}

// The whole part of a small power is multiplied out: exact results stay exact, and exp magnifies less error.
fn power(x: f32, y: f32) -> f32 {
  let whole = trunc(y) == y;
  let small = abs(y) <= 16;
  var product = 1f;
  var square = select(x, 1 / x, y < 0);
  for (var bits = select(0u, u32(abs(y)), small); bits > 0; bits >>= 1) {
    product *= select(1, square, (bits & 1) == 1);
    square *= square;
  }
  let rest = select(y, y - trunc(y), small);
  let size = select(abs(product) * exponential(rest * logarithm(abs(x))), 1, abs(x) == 1);
  let signed = select(size, with_sign(size, x), whole & (trunc(y * 0.5) * 2 != y));
  return select(select(signed, from_bits(0x7fc00000u), (x < 0) & !whole & !is_inf(x)), product, small & whole);
}

// A GPU's quotient may be an ulp off a whole number, which would change its floor, and fails for huge divisors.
fn divide(a: f32, b: f32) -> f32 {
  let scale = select(1f, 0.25f, abs(b) > 0x1p126f);
  let quotient = (a * scale) / (b * scale);
  let whole = round(quotient);
  return select(quotient, whole, (whole * b == a) & (whole != 0));
}

fn sigmoid(x: f32) -> f32 {
  let e = exponential(-abs(x));
  return select(1, e, x < 0) / (1 + e);
}

// The series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
fn error_function(x: f32) -> f32 {
  let s = x * x;
  let near = x * (1.1283792 + s * (-0.37612639 + s * (0.11283792 + s * (-0.026866171 + s * 0.0052239776))));
  let t = 1 / (1 + 0.3275911 * abs(x));
  let tail = t * (0.25482959 + t * (-0.28449674 + t * (1.4214137 + t * (-1.453152 + t * 1.0614054))));
  return select(with_sign(1 - tail * exponential(-s), x), near, abs(x) < 0.4);
}

fn hyperbolic_tangent(x: f32) -> f32 {
  let e = exp_minus_one(-2 * abs(x));
  return with_sign(e / (e + 2), x);
}

fn hyperbolic_sine(x: f32) -> f32 {
  let s = x * x;
  let half_exp = exponential(abs(x) - 0.69314718);
  let near = x + x * s * (1. / 6 + s * (1. / 120 + s * (1. / 5040)));
  return select(with_sign(half_exp - 0.25 / half_exp, x), near, abs(x) < 0.5);
}

fn hyperbolic_cosine(x: f32) -> f32 {
  let half_exp = exponential(abs(x) - 0.69314718);
  return select(half_exp + 0.25 / half_exp, 1, x == 0);
}

fn exp_minus_one(x: f32) -> f32 {
  let near = x + x * x * (0.5 + x * (1. / 6 + x * (1. / 24 + x * (1. / 120 + x * (1. / 720 + x * (1. / 5040))))));
  return select(exponential(x) - 1, near, abs(x) < 0.4);
}

fn exponential(x: f32) -> f32 {
  return select(select(exp(x), 0, x < -104), x + from_bits(0x7f800000u), (x > 88.73) | is_nan(x));
}

fn log_one_plus(x: f32) -> f32 {
  return select(logarithm(1 + x), log_near_one(x), abs(x) < 0.4);
}

fn logarithm(x: f32) -> f32 {
  let usual = select(log(x), log_near_one(x - 1), abs(x - 1) < 0.4);
  let edge = select(from_bits(0x7fc00000u), from_bits(0xff800000u), x == 0);
  return select(select(usual, x, is_nan(x) | is_inf(x)), edge, x <= 0);
}

fn log_near_one(offset: f32) -> f32 {
  let t = offset / (2 + offset);
  let s = t * t;
  return 2 * t * (1 + s * (1. / 3 + s * (1. / 5 + s * (1. / 7 + s * (1. / 9 + s * (1. / 11))))));
}

fn tangent(x: f32) -> f32 {
  let both = sine_cosine(x);
  return both.x / both.y;
}

// The angle is reduced in fixed point, against as many bits of 1 / 2π as its exponent needs (Payne and Hanek).
fn sine_cosine(x: f32) -> vec2<f32> {
  var inverse = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
  let bits = bitcast<u32>(abs(x));
  let mantissa = (bits & 0x7fffffu) | 0x800000u;
  let skipped = max(bits >> 23, 118u) - 118u;
  let words = vec3(inverse[skipped >> 5], inverse[(skipped >> 5) + 1], inverse[(skipped >> 5) + 2]);
  let window = (words.xy << vec2(skipped & 31)) | ((words.yz >> vec2(1u)) >> vec2(31 - (skipped & 31)));
  let turn = mantissa * window.x + u32(f32(mantissa) * f32(window.y) * 0x1p-32f + 0.5);
  let small = abs(x) < 0.78;
  let quarter = select((turn + 0x20000000u) >> 30, 0u, small);
  let r = select(f32(bitcast<i32>(turn - (quarter << 30))) * 1.4629181e-9, abs(x), small);
  let s = r * r;
  let sine = r + r * s * (-1. / 6 + s * (1. / 120 + s * (-1. / 5040 + s * (1. / 362880))));
  let cosine = 1 + s * (-0.5 + s * (1. / 24 + s * (-1. / 720 + s * (1. / 40320))));
  let turned = select(vec2(sine, cosine), vec2(cosine, -sine), (quarter & 1) == 1) * select(1f, -1f, quarter > 1);
  return select(vec2(turned.x * with_sign(1, x), turned.y), vec2(from_bits(0x7fc00000u)), bits >= 0x7f800000u);
}

fn arcsine(x: f32) -> f32 {
  return angle(x, sqrt((1 - x) * (1 + x)));
}

fn arccosine(x: f32) -> f32 {
  return angle(sqrt((1 - x) * (1 + x)), x);
}

// The arctangent's series, after folding the plane into a sixteenth of a turn.
fn angle(y: f32, x: f32) -> f32 {
  let high = max(abs(x), abs(y));
  let ratio = select(min(abs(x), abs(y)) / high, f32(high > 0), abs(x) == abs(y));
  let folded = ratio > 0.41421356;
  let t = select(ratio, (ratio - 1) / (ratio + 1), folded);
  let s = t * t;
  let series = -1. / 3 + s * (1. / 5 + s * (-1. / 7 + s * (1. / 9 + s * (-1. / 11 + s * (1. / 13 - s * (1. / 15))))));
  let eighth = t + t * s * series + select(0, 0.78539816, folded);
  let quarter = select(eighth, 1.57079633 - eighth, abs(y) > abs(x));
  let result = with_sign(select(quarter, 3.14159265 - quarter, bitcast<i32>(x) < 0), y);
  return select(result, x + y, is_nan(x) | is_nan(y));
}

fn with_sign(size: f32, x: f32) -> f32 {
  return bitcast<f32>((bitcast<u32>(size) & 0x7fffffffu) | (bitcast<u32>(x) & 0x80000000u));
}

// WGSL may assume that comparisons never meet NaN or infinity, and refuses them as constants, so these go by the bits.
fn is_nan(x: f32) -> bool {
  return (bitcast<i32>(x) & 0x7fffffff) > 0x7f800000;
}

fn is_inf(x: f32) -> bool {
  return (bitcast<i32>(x) & 0x7fffffff) == 0x7f800000;
}

fn from_bits(bits: u32) -> f32 {
  return bitcast<f32>(bits);
}
