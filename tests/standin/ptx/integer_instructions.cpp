// Integer arithmetic, logic and bit fields.
#include <algorithm>
#include <bit>

#include "tests/standin/ptx/lanewise.h"
#include "tests/standin/ptx/statement.h"

namespace heed::standin {
namespace {

template <class T>
constexpr U32 kBits = 8 * sizeof(T);

// A type that holds any product of two T.
template <class T>
using Product = std::conditional_t<
    sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
    std::conditional_t<sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, S64, U64>,
                       std::conditional_t<std::is_signed_v<T>, S32, U32>>>;

template <class T>
T extract_field(T value, U32 position, U32 length) {
  using U = std::make_unsigned_t<T>;
  position &= 0xff;
  length &= 0xff;
  const U32 kept = position >= kBits<T> ? 0 : std::min(length, kBits<T> - position);
  const U mask = kept == kBits<T> ? U(~U{0}) : U((U{1} << kept) - 1);
  const U field = U(value) >> (position % kBits<T>)&mask;
  const bool negative = std::is_signed_v<T> && length != 0 &&
                        (U(value) >> std::min(position + length - 1, kBits<T> - 1) & 1) != 0;
  return T(negative ? field | ~mask : field);
}

U32 permute_bytes(U32 a, U32 b, U32 selectors) {
  const U64 bytes = U64{b} << 32 | a;
  U32 result = 0;
  for (int i = 0; i < 4; ++i) {
    const U32 selector = selectors >> 4 * i;
    const U32 byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

template <class U>
bool decode_logic(Statement& s, Type t) {
  const std::string_view name = s.name;
  if (name == "and") {
    s.simple(lanewise([](U a, U b) { return a & b; }), t, {t, t});
  } else if (name == "or") {
    s.simple(lanewise([](U a, U b) { return a | b; }), t, {t, t});
  } else if (name == "xor") {
    s.simple(lanewise([](U a, U b) { return a ^ b; }), t, {t, t});
  } else if (name == "not") {
    s.simple(lanewise([](U a) { return ~a; }), t, {t});
  } else {
    return false;
  }
  return true;
}

// The instructions to which the sign does not matter. Sixteen bits wrap in a U32 as they should.
template <class U>
bool decode_modular(Statement& s, Type t) {
  const std::string_view name = s.name;
  if (name == "add") {
    s.simple(lanewise([](U a, U b) { return a + b; }), t, {t, t});
  } else if (name == "sub") {
    s.simple(lanewise([](U a, U b) { return a - b; }), t, {t, t});
  } else if (name == "neg") {
    s.simple(lanewise([](U a) { return -a; }), t, {t});
  } else if (name == "mul" && s.take("lo")) {
    s.simple(lanewise([](U a, U b) { return a * b; }), t, {t, t});
  } else if (name == "mad" && s.take("lo")) {
    s.simple(lanewise([](U a, U b, U c) { return a * b + c; }), t, {t, t, t});
  } else if (name == "shl") {
    s.simple(lanewise([](U a, U32 n) { return (a << n % kBits<U>)&-U(n < kBits<U>); }), t,
             {t, kB32});
  } else {
    return decode_logic<U>(s, t);
  }
  return true;
}

// The instructions on bits, which have no 16-bit forms.
template <class U>
bool decode_bits(Statement& s, Type t) {
  if (s.name == "popc") {
    s.simple(lanewise([](U a) { return std::popcount(a); }), kB32, {t});
  } else if (s.name == "clz") {
    s.simple(lanewise([](U a) { return std::countl_zero(a); }), kB32, {t});
  } else if (s.name == "bfind" && !t.is_signed()) {
    const auto highest = [](Mode from_top, U a) {
      const int zeros = std::countl_zero(a);
      return a == 0 ? ~0U : from_top.bits != 0 ? zeros : kBits<U> - 1 - zeros;
    };
    s.instruction.mode = s.take("shiftamt");
    s.simple(lanewise(highest), kB32, {t});
  } else if (s.name == "brev") {
    const auto reverse = [](U a) {
      U reversed = 0;
      for (U32 bit = 0; bit < kBits<U>; ++bit) reversed = reversed << 1 | (a >> bit & 1);
      return reversed;
    };
    s.simple(lanewise(reverse), t, {t});
  } else if (s.name == "bfi") {
    const auto insert = [](U field, U into, U32 position, U32 length) {
      position &= 0xff;
      if (position >= kBits<U>) return into;
      const U mask = extract_field(~U{0}, 0, length) << position;
      return (into & ~mask) | (field << position & mask);
    };
    s.simple(lanewise(insert), t, {t, t, kB32, kB32});
  } else {
    return false;
  }
  return true;
}

bool decode_word(Statement& s) {
  if (s.name == "prmt") {
    s.simple(lanewise([](U32 a, U32 b, U32 c) { return permute_bytes(a, b, c); }), kB32,
             {kB32, kB32, kB32});
  } else if (s.name == "shf") {
    const int left = s.choose({"r", "l"});
    const int clamp = s.choose({"wrap", "clamp"});
    if (left < 0 || clamp < 0) s.reject();
    s.instruction.mode = left | clamp << 1;
    const auto funnel = [](Mode mode, U32 low, U32 high, U32 n) {
      n = (mode.bits & 2) != 0 ? std::min(n, 32U) : n % 32;
      return static_cast<U32>((U64{high} << 32 | low) >> ((mode.bits & 1) != 0 ? 32 - n : n));
    };
    s.simple(lanewise(funnel), kB32, {kB32, kB32, kB32});
  } else {
    return false;
  }
  return true;
}

// Division by zero gives all ones, as cards do, and nothing traps.
template <class T>
T divide(T a, T b) {
  if (b == 0) return T(-1);
  return std::is_signed_v<T> && b == T(-1) ? T(-U64(a)) : T(a / b);
}

template <class T>
bool decode_signed(Statement& s, Type t) {
  using P = Product<T>;
  const std::string_view name = s.name;
  if (name == "shr") {
    const auto shift = [](T a, U32 n) {
      const T shifted = T(a >> std::min(n, kBits<T> - 1));
      return std::is_signed_v<T> || n < kBits<T> ? shifted : T{0};
    };
    s.simple(lanewise(shift), t, {t, kB32});
  } else if (name == "min") {
    s.simple(lanewise([](T a, T b) { return a < b ? a : b; }), t, {t, t});
  } else if (name == "max") {
    s.simple(lanewise([](T a, T b) { return a > b ? a : b; }), t, {t, t});
  } else if (name == "abs") {
    s.simple(lanewise([](T a) { return a > 0 ? a : T(-U64(a)); }), t, {t});
  } else if (name == "div") {
    s.simple(lanewise([](T a, T b) { return divide(a, b); }), t, {t, t});
  } else if (name == "rem") {
    s.simple(lanewise([](T a, T b) { return T(U64(a) - U64(divide(a, b)) * U64(b)); }), t, {t, t});
  } else if (name == "mul" && s.take("hi")) {
    s.simple(lanewise([](T a, T b) { return T(P{a} * b >> kBits<T>); }), t, {t, t});
  } else if (name == "mad" && s.take("hi")) {
    s.simple(lanewise([](T a, T b, T c) { return T(U64(P{a} * b >> kBits<T>) + U64(c)); }), t,
             {t, t, t});
  } else if (name == "bfe") {
    s.simple(lanewise([](T a, U32 from, U32 n) { return extract_field(a, from, n); }), t,
             {t, kB32, kB32});
  } else if constexpr (sizeof(T) < 8) {
    using W = std::make_unsigned_t<P>;
    const Type wide{t.kind, 2 * t.size};
    if (name == "mul" && s.take("wide")) {
      s.simple(lanewise([](T a, T b) { return P{a} * b; }), wide, {t, t});
    } else if (name == "mad" && s.take("wide")) {
      s.simple(lanewise([](T a, T b, W c) { return W(P{a} * b) + c; }), wide, {t, t, wide});
    } else {
      return false;
    }
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool decode_integer(Statement& statement, Type type) {
  Statement& s = statement;
  if (type == kPredicate) return decode_logic<U32>(s, type);
  if (!type.is_integer()) return false;
  const bool sign = type.is_signed();
  switch (type.size) {
    case 2:
      return decode_modular<U32>(s, type) ||
             (sign ? decode_signed<S16>(s, type) : decode_signed<U16>(s, type));
    case 4:
      return decode_modular<U32>(s, type) || decode_bits<U32>(s, type) || decode_word(s) ||
             (sign ? decode_signed<S32>(s, type) : decode_signed<U32>(s, type));
    case 8:
      return decode_modular<U64>(s, type) || decode_bits<U64>(s, type) ||
             (sign ? decode_signed<S64>(s, type) : decode_signed<U64>(s, type));
    default:
      return false;
  }
}

}  // namespace heed::standin
