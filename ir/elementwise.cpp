#include "ir/elementwise.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "ir/builder.h"

namespace heed::ir {
namespace {

using enum Function;
using In = const double*;
using Lanes = const Real*;
using D = const Partial&;

template <Instruction instruction>
Real unary(Lanes x) {
  return lanes::apply(instruction, x[0]);
}
template <Instruction instruction>
Real binary(Lanes x) {
  return lanes::apply(instruction, x[0], x[1]);
}

// The gradient goes to operand `chosen` where `condition` holds, and to the other one elsewhere.
Value route(Builder& b, D d, Value condition, int chosen) {
  const Value zero = b.constant(0);
  return d.operand == chosen ? b.select(condition, d.g, zero) : b.select(condition, zero, d.g);
}

// Of a minimum or a maximum: the operand that `loses` gets nothing, and a tie is split evenly.
Value share_ties(Builder& b, D d, Value loses) {
  const Value share = b.select(b.equal(d.x[0], d.x[1]), b.mul(d.g, b.constant(0.5)), d.g);
  return b.select(loses, b.constant(0), share);
}

double floored_remainder(In x) {
  const double rest = std::fmod(x[0], x[1]);
  return rest != 0 && (rest < 0) != (x[1] < 0) ? rest + x[1] : rest;
}

// clang-format off
constexpr std::array kTable{
  Elementwise{Copy, "copy", 1, [](In x) { return x[0]; }, [](Lanes x) { return x[0]; },
    [](Builder&, D d) { return d.g; }},
  Elementwise{Detach, "detach", 1, [](In x) { return x[0]; }, [](Lanes x) { return x[0]; }, nullptr},
  Elementwise{Neg, "neg", 1, [](In x) { return -x[0]; }, unary<Instruction::Neg>,
    [](Builder& b, D d) { return b.map(Neg, {d.g}); }},
  Elementwise{Add, "add", 2, [](In x) { return x[0] + x[1]; }, binary<Instruction::Add>,
    [](Builder&, D d) { return d.g; }},
  Elementwise{Sub, "sub", 2, [](In x) { return x[0] - x[1]; }, binary<Instruction::Sub>,
    [](Builder& b, D d) { return d.operand == 0 ? d.g : b.map(Neg, {d.g}); }},
  Elementwise{Mul, "mul", 2, [](In x) { return x[0] * x[1]; }, binary<Instruction::Mul>,
    [](Builder& b, D d) { return b.mul(d.g, d.x[1 - d.operand]); }},
  Elementwise{Div, "div", 2, [](In x) { return x[0] / x[1]; }, binary<Instruction::Div>,
    [](Builder& b, D d) {
      const Value share = b.div(d.g, d.x[1]);
      return d.operand == 0 ? share : b.map(Neg, {b.mul(share, d.y)});
    }},
  Elementwise{Remainder, "remainder", 2, floored_remainder,
    [](Lanes x) { return lanes::remainder(x[0], x[1]); },
    [](Builder& b, D d) {
      if (d.operand == 0) return d.g;
      // The quotient is a whole number, but for rounding.
      const Value times = b.add(b.div(b.sub(d.x[0], d.y), d.x[1]), b.constant(0.5));
      return b.map(Neg, {b.mul(d.g, b.map(Floor, {times}))});
    }},
  Elementwise{Min, "min", 2, [](In x) { return std::isnan(x[1]) ? x[1] : std::min(x[0], x[1]); },
    [](Lanes x) { return lanes::or_nan(lanes::min(x[0], x[1]), x[1]); },
    [](Builder& b, D d) { return share_ties(b, d, b.map(Less, {d.y, d.x[d.operand]})); }},
  Elementwise{Max, "max", 2, [](In x) { return std::isnan(x[1]) ? x[1] : std::max(x[0], x[1]); },
    [](Lanes x) { return lanes::or_nan(lanes::max(x[0], x[1]), x[1]); },
    [](Builder& b, D d) { return share_ties(b, d, b.map(Less, {d.x[d.operand], d.y})); }},
  // Unlike max(x, 0) it has no slope at 0, so its result alone decides the gradient.
  Elementwise{Relu, "relu", 1, [](In x) { return x[0] <= 0 ? 0 : x[0]; },
    [](Lanes x) { return lanes::max(x[0], x[0].like(0)); },
    [](Builder& b, D d) {
      return b.select(b.map(LessEqual, {d.y, b.constant(0)}), b.constant(0), d.g);
    }},
  Elementwise{Less, "less", 2, [](In x) -> double { return x[0] < x[1]; },
    binary<Instruction::Less>, nullptr},
  Elementwise{LessEqual, "less_equal", 2, [](In x) -> double { return x[0] <= x[1]; },
    binary<Instruction::LessEqual>, nullptr},
  Elementwise{Equal, "equal", 2, [](In x) -> double { return x[0] == x[1]; },
    binary<Instruction::Equal>, nullptr},
  Elementwise{Select, "select", 3, [](In x) { return x[0] != 0 ? x[1] : x[2]; },
    [](Lanes x) { return lanes::apply(Instruction::Select, x[0], x[1], x[2]); },
    [](Builder& b, D d) { return route(b, d, d.x[0], 1); }},
  Elementwise{Exp, "exp", 1, [](In x) { return std::exp(x[0]); },
    [](Lanes x) { return lanes::exp(x[0]); },
    [](Builder& b, D d) { return b.mul(d.g, d.y); }},
  Elementwise{Expm1, "expm1", 1, [](In x) { return std::expm1(x[0]); },
    [](Lanes x) { return lanes::expm1(x[0]); },
    [](Builder& b, D d) { return b.mul(d.g, b.map(Exp, {d.x[0]})); }},
  // A log-probability of -infinity that nothing depends on has the gradient 0.
  Elementwise{Log, "log", 1, [](In x) { return std::log(x[0]); },
    [](Lanes x) { return lanes::log(x[0]); },
    [](Builder& b, D d) { return b.select(d.g, b.div(d.g, d.x[0]), b.constant(0)); }},
  Elementwise{Log1p, "log1p", 1, [](In x) { return std::log1p(x[0]); },
    [](Lanes x) { return lanes::log1p(x[0]); },
    [](Builder& b, D d) {
      return b.select(d.g, b.div(d.g, b.add(d.x[0], b.constant(1))), b.constant(0));
    }},
  Elementwise{Tanh, "tanh", 1, [](In x) { return std::tanh(x[0]); },
    [](Lanes x) { return lanes::tanh(x[0]); },
    [](Builder& b, D d) { return b.sub(d.g, b.mul(b.mul(d.g, d.y), d.y)); }},
  Elementwise{Sigmoid, "sigmoid", 1, [](In x) { return 1 / (1 + std::exp(-x[0])); },
    [](Lanes x) { return lanes::sigmoid(x[0]); },
    [](Builder& b, D d) { return b.mul(b.mul(d.g, d.y), b.sub(b.constant(1), d.y)); }},
  Elementwise{Sqrt, "sqrt", 1, [](In x) { return std::sqrt(x[0]); }, unary<Instruction::Sqrt>,
    [](Builder& b, D d) { return b.div(d.g, b.add(d.y, d.y)); }},
  Elementwise{Pow, "pow", 2, [](In x) { return std::pow(x[0], x[1]); },
    [](Lanes x) { return lanes::pow(x[0], x[1]); },
    [](Builder& b, D d) {
      // The select gives the limits at x ^ 0, and at 0 ^ y where that is finite.
      const Value varies = d.operand == 0
          ? d.x[1]
          : b.add(b.map(Abs, {d.x[0]}), b.map(Less, {d.x[1], b.constant(0)}));
      const Value slope = d.operand == 0
          ? b.mul(d.x[1], b.map(Pow, {d.x[0], b.sub(d.x[1], b.constant(1))}))
          : b.mul(d.y, b.map(Log, {d.x[0]}));
      return b.mul(d.g, b.select(varies, slope, b.constant(0)));
    }},
  Elementwise{Abs, "abs", 1, [](In x) { return std::abs(x[0]); }, unary<Instruction::Abs>,
    [](Builder& b, D d) {
      const Value zero = b.constant(0);
      return b.mul(d.g, b.sub(b.map(Less, {zero, d.x[0]}), b.map(Less, {d.x[0], zero})));
    }},
  Elementwise{Floor, "floor", 1, [](In x) { return std::floor(x[0]); },
    [](Lanes x) { return lanes::floor(x[0]); }, nullptr},
  Elementwise{Sin, "sin", 1, [](In x) { return std::sin(x[0]); },
    [](Lanes x) { return lanes::sin(x[0]); },
    [](Builder& b, D d) { return b.mul(d.g, b.map(Cos, {d.x[0]})); }},
  Elementwise{Cos, "cos", 1, [](In x) { return std::cos(x[0]); },
    [](Lanes x) { return lanes::cos(x[0]); },
    [](Builder& b, D d) { return b.map(Neg, {b.mul(d.g, b.map(Sin, {d.x[0]}))}); }},
  Elementwise{Erf, "erf", 1, [](In x) { return std::erf(x[0]); },
    [](Lanes x) { return lanes::erf(x[0]); },
    [](Builder& b, D d) {
      const Value bell = b.map(Exp, {b.map(Neg, {b.mul(d.x[0], d.x[0])})});
      return b.mul(d.g, b.mul(bell, b.constant(2 * std::numbers::inv_sqrtpi)));
    }},
};
// clang-format on

static_assert(std::ranges::is_sorted(kTable, {}, &Elementwise::function) &&
              static_cast<std::size_t>(kTable.back().function) + 1 == kTable.size());

}  // namespace

std::span<const Elementwise> elementwise_table() { return kTable; }

const Elementwise& elementwise(Function function) {
  return kTable[static_cast<std::size_t>(function)];
}

double convert(double x, Element element) {
  if (element == Element::I32) {
    // NaN becomes -1, which no table has.
    return std::isnan(x) ? -1 : std::clamp(std::floor(x), -kLargestId, kLargestId);
  }
  if (byte_size(element) == 1) {
    const double lowest = element == Element::I8 ? -128 : 0;
    return std::isnan(x) ? lowest : std::clamp(std::floor(x + 0.5), lowest, lowest + 255);
  }
  if (element == Element::F32 || std::isnan(x)) return x;
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(x));
  return std::bit_cast<float>((bits + 0x7FFFU + (bits >> 16 & 1U)) & 0xFFFF0000U);
}

}  // namespace heed::ir
