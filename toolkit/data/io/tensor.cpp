// The element types that files may hold, and conversions from them.
#include "toolkit/data/io/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "ir/error.h"

namespace heed::io {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
constexpr ElementType plain(std::string_view name, std::string_view numpy) {
  return {name, numpy, sizeof(T),
          [](const char* bytes) { return static_cast<double>(load<T>(bytes)); }};
}

double read_bf16(const char* bytes) {
  return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(bytes)} << 16);
}

double read_f16(const char* bytes) {
  const std::uint64_t bits = load<std::uint16_t>(bytes);
  const std::uint64_t special = (bits & 0x7c00) == 0x7c00 ? std::uint64_t{0x7ff} << 52 : 0;
  // The fields move into place, and the product corrects the exponent's bias, subnormals included.
  return std::bit_cast<double>((bits & 0x8000) << 48 | (bits & 0x7fff) << 42 | special) * 0x1p1008;
}

constexpr std::array kTypes{
    plain<float>("F32", "<f4"),
    plain<double>("F64", "<f8"),
    ElementType{"F16", "<f2", 2, read_f16},
    ElementType{"BF16", "", 2, read_bf16},
    plain<std::int64_t>("I64", "<i8"),
    plain<std::int32_t>("I32", "<i4"),
    plain<std::int16_t>("I16", "<i2"),
    plain<std::int8_t>("I8", "|i1"),
    plain<std::uint64_t>("U64", "<u8"),
    plain<std::uint32_t>("U32", "<u4"),
    plain<std::uint16_t>("U16", "<u2"),
    plain<std::uint8_t>("U8", "|u1"),
    plain<std::uint8_t>("BOOL", "|b1"),
};

template <class T>
void convert(const Tensor& tensor, T* destination) {
  const ElementType& type = element_type(tensor.type);
  for (std::size_t at = 0; at < tensor.bytes.size(); at += type.size) {
    *destination++ = static_cast<T>(type.read(&tensor.bytes[at]));
  }
}

}  // namespace

std::span<const ElementType> element_types() { return kTypes; }

const ElementType& element_type(const std::string& name) {
  const auto* type = std::ranges::find(kTypes, name, &ElementType::name);
  if (type == kTypes.end()) {
    throw UserError(fmt::format("the element type {} is not supported", name));
  }
  return *type;
}

bool is_readable(const Tensor& tensor) {
  return std::ranges::count(kTypes, tensor.type, &ElementType::name) != 0;
}

void check(const Tensor& tensor) {
  std::int64_t bytes = element_type(tensor.type).size;
  bool valid = true;
  for (const std::int64_t size : tensor.shape) {
    valid = valid && size >= 0 && !__builtin_mul_overflow(bytes, size, &bytes);
  }
  if (!valid || bytes != tensor.bytes.size()) {
    throw UserError(fmt::format("{} bytes do not make {} values of shape {}", tensor.bytes.size(),
                                tensor.type, describe(tensor.shape)));
  }
}

runtime::Array to_array(const Tensor& tensor) {
  check(tensor);
  runtime::Array array{tensor.shape, std::vector<double>(ir::element_count(tensor.shape))};
  convert(tensor, array.values.data());
  return array;
}

void copy_floats(const Tensor& tensor, float* destination) {
  if (tensor.type == "F32") {
    // std::ranges::copy would go byte by byte.
    tensor.bytes.copy(reinterpret_cast<char*>(destination), tensor.bytes.size());
  } else {
    convert(tensor, destination);
  }
}

Tensor to_tensor(const runtime::Array& array) {
  const auto floats =
      std::make_shared<std::vector<float>>(array.values.begin(), array.values.end());
  Tensor tensor = view_floats(floats->data(), array.shape);
  tensor.owner = floats;
  return tensor;
}

Tensor view_floats(const float* values, const ir::Shape& shape) {
  return {"F32",
          shape,
          {reinterpret_cast<const char*>(values), ir::element_count(shape) * sizeof(float)}};
}

std::string describe(const ir::Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace heed::io
