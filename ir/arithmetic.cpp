#include "ir/arithmetic.h"

#include <iterator>
#include <limits>
#include <numbers>

namespace heed::ir {
namespace {

using lanes::apply;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Real operator-(Real a) { return apply(Instruction::Neg, a); }
Real operator+(Real a, Real b) { return apply(Instruction::Add, a, b); }
Real operator-(Real a, Real b) { return apply(Instruction::Sub, a, b); }
Real operator*(Real a, Real b) { return apply(Instruction::Mul, a, b); }
Real operator/(Real a, Real b) { return apply(Instruction::Div, a, b); }
Real ratio(Real a, Real b) { return apply(Instruction::Ratio, a, b); }
Real operator+(Real a, double b) { return a + a.like(b); }
Real operator*(Real a, double b) { return a * a.like(b); }
Real less(Real a, Real b) { return apply(Instruction::Less, a, b); }
Real less(Real a, double b) { return less(a, a.like(b)); }
Real equal(Real a, Real b) { return apply(Instruction::Equal, a, b); }
Real equal(Real a, double b) { return equal(a, a.like(b)); }
Real abs(Real x) { return apply(Instruction::Abs, x); }
Real mul_add(Real a, Real b, Real c) { return apply(Instruction::MulAdd, a, b, c); }
Real select(Real condition, Real yes, Real no) {
  return apply(Instruction::Select, condition, yes, no);
}

// Coefficients from the constant term up.
Real polynomial(Real x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Real sum = x.like(*coefficient++);
  for (; coefficient != std::rend(coefficients); ++coefficient) {
    sum = mul_add(sum, x, x.like(*coefficient));
  }
  return sum;
}

// Adding 1.5 * 2^23 pushes the fraction out of the significand, for |x * scale| < 2^22.
Real round_product(Real x, double scale) {
  constexpr double kShifter = 12582912;
  return mul_add(x, x.like(scale), x.like(kShifter)) + -kShifter;
}

Real clamp(Real x, double low, double high) {
  return lanes::min(lanes::max(x, x.like(low)), x.like(high));
}

Real is_odd(Real whole) { return less(lanes::floor(whole * 0.5), whole * 0.5); }

// sin(2 pi turns), for turns in [-1/4, 1/4].
Real sine(Real turns) {
  const Real r = turns * (2 * std::numbers::pi);
  return r * polynomial(r * r, {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800,
                                1.0 / 6227020800});
}

}  // namespace

Real lanes::min(Real a, Real b) { return select(less(b, a), b, a); }
Real lanes::max(Real a, Real b) { return select(less(a, b), b, a); }

Real lanes::or_nan(Real x, Real other) { return select(equal(other, other), x, other); }

Real lanes::floor(Real x) {
  constexpr double kAllWhole = 8388608;  // 2^23: floats from here up have no fraction.
  const Real shifter = select(less(x, 0), x.like(-kAllWhole), x.like(kAllWhole));
  const Real nearest = (x + shifter) - shifter;
  return select(less(abs(x), kAllWhole), nearest - less(x, nearest), x);
}

Real lanes::remainder(Real x, Real y) {
  // A rounded quotient leaves an exact residual, at least 2^23 times smaller than the dividend.
  // Six rounds therefore cover every quotient that a float can hold.
  const Real divisor = abs(y);
  Real rest = abs(x);
  for (int round = 0; round < 6; ++round)
    rest = apply(Instruction::Residual, rest, floor(rest / divisor), divisor);
  rest = select(less(abs(x), divisor), abs(x), select(less(rest, 0), rest + divisor, rest));
  rest = select(less(x, 0), -rest, rest);
  return select(select(less(y, 0), less(x.like(0), rest), less(rest, 0)), rest + y, rest);
}

Real lanes::exp(Real x) {
  x = clamp(x, -87.4, 89.5);
  const Real n = round_product(x, std::numbers::log2e);
  // ln 2 is taken off in two pieces, the first so short that its product with n is exact.
  constexpr double kShort = 355.0 / 512;
  const Real r = mul_add(n, x.like(kShort - std::numbers::ln2), mul_add(n, x.like(-kShort), x));
  // 2^n itself overflows a little before e^x does, so one 2 goes into the series.
  return apply(Instruction::PowerOfTwo, n + -1) *
         polynomial(r, {2, 2, 2.0 / 2, 2.0 / 6, 2.0 / 24, 2.0 / 120, 2.0 / 720});
}

Real lanes::expm1(Real x) {
  const Real series = x * polynomial(x, {1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720,
                                         1.0 / 5040, 1.0 / 40320});
  return select(less(abs(x), 0.5), series, exp(x) + -1);
}

Real lanes::log(Real x) {
  // x = m * 2^e with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh((m - 1) / (m + 1)).
  const Real e = min(apply(Instruction::Exponent, x * std::numbers::sqrt2), x.like(127));
  const Real m = x / apply(Instruction::PowerOfTwo, e);
  const Real z = (m + -1) / (m + 1);
  const Real series = z * polynomial(z * z, {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11});
  const Real finite = mul_add(e, x.like(std::numbers::ln2), series);
  const Real rest = select(equal(x, 0), x.like(-kInfinity), x.like(kNan));
  return select(less(x.like(0), x), select(equal(x, kInfinity), x, finite), rest);
}

Real lanes::log1p(Real x) {
  // 1 + x is rounded, and x / (sum - 1) makes up for what that lost.
  const Real sum = x + 1;
  const Real correction = select(less(x, 1), x / (sum + -1), x.like(1));
  return select(equal(sum, 1), x, log(sum) * correction);
}

Real lanes::tanh(Real x) {
  // A minimax fit of tanh(x) / x on [0, 9], with a relative error of 2e-8. From there on it is 1.
  const Real z = min(x * x, x.like(81));
  const Real above =
      polynomial(z, {1, 1.3383980494e-1, 3.4989963434e-3, 2.0661267046e-5, 1.3419828294e-8});
  const Real below =
      polynomial(z, {1, 4.6717301976e-1, 2.5890207384e-2, 3.2910388128e-4, 7.8047319486e-7});
  return clamp(ratio(x * above, below), -1, 1);
}

Real lanes::sigmoid(Real x) { return ratio(x.like(1), exp(-x) + 1); }

Real lanes::pow(Real x, Real y) {
  const Real size = exp(y * log(abs(x)));
  const Real of_negative = select(equal(floor(y), y), select(is_odd(y), -size, size), x.like(kNan));
  return select(equal(y, 0), x.like(1), select(less(x, 0), of_negative, size));
}

Real lanes::sin(Real x) {
  const Real turns = apply(Instruction::Turns, x);
  return sine(max(min(turns, -turns + 0.5), -turns + -0.5));
}

Real lanes::cos(Real x) { return sine(-abs(apply(Instruction::Turns, x)) + 0.25); }

Real lanes::erf(Real x) {
  // Abramowitz and Stegun's formula 7.1.26 has a small absolute error; near 0 the Taylor series
  // has a small relative one too.
  const Real t = x.like(1) / polynomial(abs(x), {1, 0.3275911});
  const Real tail =
      t * polynomial(t, {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429});
  const Real size = -(tail * exp(-(x * x))) + 1;
  const Real series = x * (2 * std::numbers::inv_sqrtpi) *
                      polynomial(x * x, {1, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320});
  return select(less(abs(x), 0.5), series, select(less(x, 0), -size, size));
}

}  // namespace heed::ir
