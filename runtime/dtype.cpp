#include "runtime/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include "ir/error.h"

namespace heed::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
constexpr DTypeInfo plain(std::string_view name, std::string_view numpy) {
  return {name, numpy, sizeof(T),
          [](const std::byte* bytes) { return static_cast<double>(load<T>(bytes)); }};
}

double read_bf16(const std::byte* bytes) {
  return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(bytes)} << 16);
}

double read_f16(const std::byte* bytes) {
  const std::uint64_t bits = load<std::uint16_t>(bytes);
  const std::uint64_t special = (bits & 0x7c00) == 0x7c00 ? std::uint64_t{0x7ff} << 52 : 0;
  // The fields move into place, and the product corrects the exponent's bias, subnormals included.
  return std::bit_cast<double>((bits & 0x8000) << 48 | (bits & 0x7fff) << 42 | special) * 0x1p1008;
}

// In the order of DType.
constexpr std::array kTypes{
    plain<float>("F32", "<f4"),           plain<double>("F64", "<f8"),
    DTypeInfo{"F16", "<f2", 2, read_f16}, DTypeInfo{"BF16", "", 2, read_bf16},
    plain<std::int64_t>("I64", "<i8"),    plain<std::int32_t>("I32", "<i4"),
    plain<std::int16_t>("I16", "<i2"),    plain<std::int8_t>("I8", "|i1"),
    plain<std::uint64_t>("U64", "<u8"),   plain<std::uint32_t>("U32", "<u4"),
    plain<std::uint16_t>("U16", "<u2"),   plain<std::uint8_t>("U8", "|u1"),
    plain<std::uint8_t>("BOOL", "|b1"),
};

static_assert(kTypes.size() == static_cast<std::size_t>(DType::Other));

}  // namespace

const DTypeInfo& info(DType type) {
  require(type != DType::Other, "a tensor of an unknown type is never read");
  return kTypes[static_cast<std::size_t>(type)];
}

DType find_dtype(std::string_view name, std::string_view DTypeInfo::* kind) {
  return name.empty() ? DType::Other
                      : static_cast<DType>(std::ranges::find(kTypes, name, kind) - kTypes.begin());
}

}  // namespace heed::runtime
