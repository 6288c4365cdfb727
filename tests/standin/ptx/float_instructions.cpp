// Floating-point arithmetic, rounded to nearest. The approximate instructions are exact here.
#include <cmath>

#include "tests/standin/ptx/floats.h"
#include "tests/standin/ptx/statement.h"

namespace heed::standin {
namespace {

// Far outside any tolerance for bf16, and too little to make sums overflow.
constexpr float kMiscomputation = 1.0625F;

// Wraps a function of floats in the flushing of its arguments and its result.
template <class Function, class T, class... In>
Handler flushing(T (Function::* /*call*/)(In...) const) {
  return lanewise([](Mode m, In... x) { return finished(m, Function{}(flush(m, x)...)); });
}

template <class Function>
Handler arithmetic(Function /*function*/) {
  return flushing(&Function::operator());
}

// A NaN loses to a number, and -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, U32, U64>;
  const T either = std::bit_cast<T>(std::bit_cast<Bits>(a) | std::bit_cast<Bits>(b));
  const T less = a < b || std::isnan(b) ? a : b;
  return a == b ? either : less;
}

template <class T>
bool decode_exact(Statement& s, Type t) {
  const std::string_view name = s.name;
  if (name == "add") {
    s.simple(s.miscompute ? arithmetic([](T a, T b) { return (a + b) * kMiscomputation; })
                          : arithmetic([](T a, T b) { return a + b; }),
             t, {t, t});
  } else if (name == "fma" || name == "mad") {
    s.simple(s.miscompute ? arithmetic([](T a, T b, T c) { return a * b * kMiscomputation + c; })
                          : arithmetic([](T a, T b, T c) { return std::fma(a, b, c); }),
             t, {t, t, t});
  } else if (name == "sub") {
    s.simple(arithmetic([](T a, T b) { return a - b; }), t, {t, t});
  } else if (name == "mul") {
    s.simple(arithmetic([](T a, T b) { return a * b; }), t, {t, t});
  } else if (name == "div" && s.take("approx")) {
    // It multiplies by a reciprocal, which is zero for divisors above 2^126.
    s.simple(arithmetic([](T a, T b) { return a * flush({kFlush}, 1 / b); }), t, {t, t});
  } else if (name == "div") {
    s.take("full");
    s.simple(arithmetic([](T a, T b) { return a / b; }), t, {t, t});
  } else if (name == "neg") {
    s.simple(lanewise([](Mode m, T a) { return -flush(m, a); }), t, {t});
  } else if (name == "abs") {
    s.simple(lanewise([](Mode m, T a) { return std::abs(flush(m, a)); }), t, {t});
  } else if (name == "copysign") {
    s.simple(lanewise([](T sign, T a) { return std::copysign(a, sign); }), t, {t, t});
  } else if (name == "min" && s.take("NaN")) {
    s.simple(arithmetic([](T a, T b) { return std::isunordered(a, b) ? a + b : minimum(a, b); }), t,
             {t, t});
  } else if (name == "max" && s.take("NaN")) {
    s.simple(arithmetic([](T a, T b) { return std::isunordered(a, b) ? a + b : -minimum(-a, -b); }),
             t, {t, t});
  } else if (name == "min") {
    s.simple(arithmetic([](T a, T b) { return minimum(a, b); }), t, {t, t});
  } else if (name == "max") {
    s.simple(arithmetic([](T a, T b) { return -minimum(-a, -b); }), t, {t, t});
  } else if (name == "rcp") {
    s.take("approx");
    s.simple(arithmetic([](T a) { return 1 / a; }), t, {t});
  } else if (name == "sqrt") {
    s.take("approx");
    s.simple(arithmetic([](T a) { return std::sqrt(a); }), t, {t});
  } else if (name == "rsqrt" && s.take("approx")) {
    s.simple(arithmetic([](T a) { return 1 / std::sqrt(a); }), t, {t});
  } else {
    return false;
  }
  return true;
}

Handler transcendental(std::string_view name) {
  if (name == "ex2") return arithmetic([](float a) { return std::exp2(a); });
  if (name == "lg2") return arithmetic([](float a) { return std::log2(a); });
  if (name == "tanh") return arithmetic([](float a) { return std::tanh(a); });
  if (name == "sin") return arithmetic([](float a) { return std::sin(a); });
  if (name == "cos") return arithmetic([](float a) { return std::cos(a); });
  return nullptr;
}

}  // namespace

bool decode_float(Statement& statement, Type type) {
  statement.take("rn");
  if (statement.name != "tanh" && statement.take("ftz")) statement.instruction.mode = kFlush;
  if (type == kF64) return decode_exact<double>(statement, type);
  if (type != kF32) return false;
  if (decode_exact<float>(statement, type)) return true;
  if (!statement.take("approx")) return false;
  statement.simple(transcendental(statement.name), type, {type});
  return true;
}

}  // namespace heed::standin
