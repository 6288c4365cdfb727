// The few lane-wise instructions that a back end supplies, and the functions that are built from
// them. Calls to a maths library would not vectorise, so these are written inline.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>

namespace heed::ir {

inline constexpr double kLargestFloat = std::numeric_limits<float>::max();

enum class Instruction : std::uint8_t {
  Neg,
  Add,
  Sub,
  Mul,
  Div,
  Ratio,  // Div, give or take two units in the last place, and 0 for a divisor over 2^126.
  MulAdd,
  Residual,  // a - b * c, rounded only once on every processor.
  Sqrt,
  Abs,
  Less,
  LessEqual,
  Equal,       // 1 or 0.
  Select,      // (condition, yes, no)
  PowerOfTwo,  // Of a whole number in [-127, 128]; the ends give 0 and infinity.
  Turns,       // x / 2 pi less the nearest whole number, worked out in float64.
  Exponent,    // floor(log2(x)), for a normal x.
};

class Arithmetic;

// A float, or a vector of them, in the code being generated.
struct Real {
  Arithmetic* unit = nullptr;
  void* handle = nullptr;

  Real like(double value) const;
};

class Arithmetic {
 public:
  virtual ~Arithmetic() = default;
  // With as many lanes as `like`.
  virtual Real constant(double value, Real like) = 0;
  virtual Real apply(Instruction instruction, std::initializer_list<Real> operands) = 0;
};

inline Real Real::like(double value) const { return unit->constant(value, *this); }

namespace lanes {

template <class... Rest>
Real apply(Instruction instruction, Real first, Rest... rest) {
  return first.unit->apply(instruction, {first, rest...});
}

inline Real add(Real a, Real b) { return apply(Instruction::Add, a, b); }
inline Real sub(Real a, Real b) { return apply(Instruction::Sub, a, b); }
inline Real mul(Real a, Real b) { return apply(Instruction::Mul, a, b); }
// Both keep a NaN in `a`.
Real min(Real a, Real b);
Real max(Real a, Real b);
// `x`, unless `other` is NaN.
Real or_nan(Real x, Real other);
inline Real larger(Real a, Real b) { return or_nan(max(a, b), b); }
Real floor(Real x);
// Exact, and with the sign of y. NaN if x / y is too large for a float.
Real remainder(Real x, Real y);
Real exp(Real x);
Real expm1(Real x);
Real log(Real x);
Real log1p(Real x);
Real tanh(Real x);
Real sigmoid(Real x);
Real pow(Real x, Real y);
Real sin(Real x);
Real cos(Real x);
Real erf(Real x);

}  // namespace lanes
}  // namespace heed::ir
