// Moves, packing, and conversions of numbers and of addresses.
#include <algorithm>
#include <cmath>

#include "tests/standin/ptx/floats.h"
#include "tests/standin/ptx/statement.h"

namespace heed::standin {
namespace {

template <class U>
Handler copying() {
  return lanewise([](U a) { return a; });
}

// `mov {a, b}, whole`, whose last operand is the whole.
void unpack(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Operand whole = instruction.operands[instruction.count];
  for (int i = 0; i < instruction.count; ++i) {
    const int shift = 8 * instruction.size * i;
    U32 part[kLanes];
    if (whole.wide) {
      for (int lane = 0; lane < kLanes; ++lane) part[lane] = warp.at<U64>(whole)[lane] >> shift;
    } else {
      for (int lane = 0; lane < kLanes; ++lane) part[lane] = warp.at<U32>(whole)[lane] >> shift;
    }
    warp.commit(instruction.operands[i], part, lanes);
  }
}

Handler packing(int size, int count) {
  if (size == 4 && count == 2) return lanewise([](U16 a, U16 b) { return U32{b} << 16 | a; });
  if (size == 8 && count == 2) return lanewise([](U32 a, U32 b) { return U64{b} << 32 | a; });
  if (size != 8 || count != 4) return nullptr;
  return lanewise(
      [](U16 a, U16 b, U16 c, U16 d) { return U64{d} << 48 | U64{c} << 32 | U64{b} << 16 | a; });
}

// The number of elements, if the next argument is a vector, and otherwise zero.
int vector_length(const Statement& s) {
  const Argument* next = s.peek_argument();
  const bool braced = next != nullptr && next->kind == Argument::Kind::Vector;
  return braced ? static_cast<int>(next->elements.size()) : 0;
}

void decode_mov(Statement& s) {
  const Type type = s.take_type();
  if (const int count = vector_length(s); count != 0) {
    if (packing(type.size, count) == nullptr) s.reject();
    s.instruction.run = unpack;
    s.instruction.count = count;
    s.instruction.size = type.size / count;
    s.vector({Type::Kind::Bits, type.size / count}, count, true);
    s.input(type);
    return;
  }
  s.output(type);
  if (const int count = vector_length(s); count != 0) {
    s.instruction.run = packing(type.size, count);
    if (s.instruction.run == nullptr) s.reject();
    s.vector({Type::Kind::Bits, type.size / count}, count, false);
  } else {
    s.instruction.run = type.size == 8 ? copying<U64>() : copying<U32>();
    s.input(type);
  }
}

void decode_cvta(Statement& s) {
  const bool to_space = s.take("to");
  const Space space = s.take_space();
  if (s.take_type().size != 8 || space == Space::Generic || space == Space::Param) s.reject();
  const Address window = space == Space::Shared  ? kSharedWindow
                         : space == Space::Local ? kLocalWindow
                                                 : 0;
  s.simple(lanewise([](U64 a, U64 b) { return a + b; }), kB64, {kB64});
  s.input(kB64, {.value = to_space ? -window : window});
}

// A conversion's `mode`: kFlush, .sat, the rounding to an integer, and the two integer types.
constexpr U32 kSaturate = 2;
constexpr int kRoundingShift = 2, kFromShift = 5, kToShift = 10;

U32 describe_integer(Type type) { return type.size | U32{type.is_signed()} << 4; }

// Extends the integer of the described type that lies in the low bits of a value.
template <class U>
U extend(U value, U32 description) {
  const U top = U{1} << (8 * std::min<U32>(description & 15, sizeof(U)) - 1);
  const U sign = (description & 16) != 0 ? top : 0;
  return ((value & (top | (top - 1))) ^ sign) - sign;
}

template <class To, class From>
Handler between_integers() {
  return lanewise([](Mode mode, From a) {
    using Wider = std::common_type_t<To, From>;
    return extend(static_cast<To>(extend<Wider>(a, mode.bits >> kFromShift)),
                  mode.bits >> kToShift);
  });
}

template <class To, class From>
Handler integer_to_float() {
  return lanewise([](Mode mode, From a) {
    const U64 value = extend<U64>(a, mode.bits >> kFromShift);
    return (mode.bits >> kFromShift & 16) != 0 ? To(static_cast<S64>(value)) : To(value);
  });
}

template <class T>
T rounded(Mode mode, T a) {
  a = flush(mode, a);
  switch (mode.bits >> kRoundingShift & 7) {
    case 1:
      return std::nearbyint(a);
    case 2:
      return std::trunc(a);
    case 3:
      return std::floor(a);
    case 4:
      return std::ceil(a);
    default:
      return a;
  }
}

// It clamps to the integer's range. A NaN gives zero, or the top bit where 64 bits are involved.
template <class To, class From>
Handler float_to_integer() {
  return lanewise([](Mode mode, From a) {
    const U32 bits = 8 * (mode.bits >> kToShift & 15);
    const bool is_signed = (mode.bits >> kToShift & 16) != 0;
    const U64 highest = ~U64{0} >> (64 - bits + is_signed);
    const U64 lowest = is_signed ? ~highest : 0;
    const double value = rounded(mode, a);
    if (std::isnan(value)) return To(bits == 64 || sizeof(From) == 8 ? U64{1} << (bits - 1) : 0);
    if (value >= static_cast<double>(highest)) return To(highest);
    if (value <= static_cast<double>(static_cast<S64>(lowest))) return To(lowest);
    return value < 0 ? To(static_cast<S64>(value)) : To(value);
  });
}

template <class To, class From>
Handler between_floats() {
  return lanewise([](Mode mode, From a) {
    const To value = finished(mode, static_cast<To>(rounded(mode, a)));
    if ((mode.bits & kSaturate) == 0) return value;
    return value > 0 ? std::min(value, To{1}) : To{0};
  });
}

// The forms that have no rounding but to nearest, and that most kernels spend their time in.
Handler common_conversion(Statement& s, Type to, Type from) {
  constexpr Type kBF16{Type::Kind::BFloat, 2};
  const Instruction& instruction = s.instruction;
  if (to == kBF16 && from == kF32 && s.take("rn")) {
    s.require_target(80);
    return lanewise([](float a) { return to_bf16(a); });
  }
  if (to == kF32 && from == kBF16) {
    return lanewise([](Mode mode, U32 a) { return flush(mode, from_bf16(a)); });
  }
  if (to == kF32 && from.is_integer() && from.size == 4 && !instruction.operands[1].wide &&
      s.take("rn")) {
    return from.is_signed() ? lanewise([](S32 a) { return static_cast<float>(a); })
                            : lanewise([](U32 a) { return static_cast<float>(a); });
  }
  return nullptr;
}

Handler conversion(Statement& s, Type to, Type from) {
  if (const Handler handler = common_conversion(s, to, from)) return handler;
  Instruction& instruction = s.instruction;
  // Registers may be wider than the types, and it is they that decide how lanes are stored.
  const int widths = 2 * instruction.operands[0].wide + instruction.operands[1].wide;
  const auto is_float = [](Type type) { return type == kF32 || type == kF64; };
  instruction.mode |= describe_integer(from) << kFromShift | describe_integer(to) << kToShift;
  if (to.is_integer() && from.is_integer()) {
    return std::array{between_integers<U32, U32>(), between_integers<U32, U64>(),
                      between_integers<U64, U32>(), between_integers<U64, U64>()}[widths];
  }
  if (is_float(to) && from.is_integer() && s.take("rn")) {
    return std::array{integer_to_float<float, U32>(), integer_to_float<float, U64>(),
                      integer_to_float<double, U32>(), integer_to_float<double, U64>()}[widths];
  }
  if (!is_float(from)) s.reject();
  const int rounding = s.choose({"rni", "rzi", "rmi", "rpi"}) + 1;
  instruction.mode |= rounding << kRoundingShift | (s.take("sat") ? kSaturate : 0);
  if (to.is_integer() && rounding != 0) {
    return std::array{float_to_integer<U32, float>(), float_to_integer<U32, double>(),
                      float_to_integer<U64, float>(), float_to_integer<U64, double>()}[widths];
  }
  if (!is_float(to) || (to.size < from.size && !s.take("rn"))) s.reject();
  return std::array{between_floats<float, float>(), between_floats<float, double>(),
                    between_floats<double, float>(), between_floats<double, double>()}[widths];
}

void decode_cvt(Statement& s) {
  const Type to = s.take_type();
  const Type from = s.take_type();
  if (to == Type{Type::Kind::BFloat, 4} && from == kF32 && s.take("rn")) {
    s.require_target(80);
    s.simple(lanewise([](float high, float low) { return to_bf16(high) << 16 | to_bf16(low); }), to,
             {from, from});
    return;
  }
  s.output(to, s.next_argument(), to.is_integer());
  s.input(from, s.next_argument(), from.is_integer());
  if (s.take("ftz")) s.instruction.mode = kFlush;
  s.instruction.run = conversion(s, to, from);
}

}  // namespace

bool decode_move(Statement& statement) {
  if (statement.name == "mov") {
    decode_mov(statement);
  } else if (statement.name == "cvt") {
    decode_cvt(statement);
  } else if (statement.name == "cvta") {
    decode_cvta(statement);
  } else {
    return false;
  }
  return true;
}

}  // namespace heed::standin
