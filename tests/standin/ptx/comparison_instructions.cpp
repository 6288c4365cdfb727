// Instructions that make predicates, and selp, which uses one.
#include <cmath>

#include "tests/standin/ptx/floats.h"
#include "tests/standin/ptx/statement.h"

namespace heed::standin {
namespace {

// A comparison is the set of outcomes for which it holds, kept in `mode` beside kFlush.
constexpr U32 kLess = 2, kEqual = 4, kGreater = 8, kUnordered = 16;

template <class T>
Handler comparing() {
  return lanewise([](Mode mode, T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      a = flush(mode, a);
      b = flush(mode, b);
    }
    const U32 outcome =
        (truth(a < b) & kLess) | (truth(a == b) & kEqual) | (truth(a > b) & kGreater);
    return truth(((outcome | (truth(outcome == 0) & kUnordered)) & mode.bits) != 0);
  });
}

Handler comparison_of(Type type) {
  if (type == kF32) return comparing<float>();
  if (type == kF64) return comparing<double>();
  if (!type.is_integer() || type.size == 1) return nullptr;
  if (type.size == 2) return type.is_signed() ? comparing<S16>() : comparing<U16>();
  if (type.size == 4) return type.is_signed() ? comparing<S32>() : comparing<U32>();
  return type.is_signed() ? comparing<S64>() : comparing<U64>();
}

U32 take_outcomes(Statement& s, Type type) {
  // In the order of their bits.
  int outcomes = s.choose({"lt", "eq", "le", "gt", "ne", "ge", "num"}) + 1;
  if (outcomes != 0) return outcomes * kLess;
  if (type.kind == Type::Kind::Float) {
    outcomes = s.choose({"nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
    if (outcomes >= 0) return outcomes * kLess | kUnordered;
  } else if (!type.is_signed()) {
    outcomes = s.choose({"lo", "ls", "hi", "hs"});
    if (outcomes >= 0) return (outcomes < 2 ? kLess : kGreater) | outcomes % 2 * kEqual;
  }
  s.reject();
}

template <class T>
Handler classifying() {
  return lanewise([](Mode mode, T a) {
    const int kind = std::fpclassify(a);
    const bool tests[] = {std::isfinite(a), kind == FP_INFINITE, kind != FP_NAN, kind == FP_NAN};
    return truth(tests[mode.bits]);
  });
}

template <class U>
Handler selecting() {
  return lanewise([](U a, U b, S32 p) { return (a & U(p)) | (b & ~U(p)); });
}

}  // namespace

bool decode_comparison(Statement& statement) {
  Statement& s = statement;
  if (s.name == "setp") {
    const Type type = s.take_type();
    s.instruction.mode = take_outcomes(s, type) | (type == kF32 && s.take("ftz") ? kFlush : 0);
    s.simple(comparison_of(type), kPredicate, {type, type});
  } else if (s.name == "selp") {
    const Type type = s.take_type();
    s.simple(type.size == 8 ? selecting<U64>() : selecting<U32>(), type, {type, type, kPredicate});
  } else if (s.name == "testp") {
    const Type type = s.take_type();
    const int test = s.choose({"finite", "infinite", "number", "notanumber"});
    if (test < 0 || (type != kF32 && type != kF64)) s.reject();
    s.instruction.mode = test;
    s.simple(type == kF32 ? classifying<float>() : classifying<double>(), kPredicate, {type});
  } else {
    return false;
  }
  return true;
}

}  // namespace heed::standin
