// An .npy file is a magic string, a version, the size of its header, a Python dict and the data.
#include "toolkit/data/io/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "ir/error.h"

namespace heed::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// The header from the start of a key's value on. Keys come in any order, and in either quotes.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t begin = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (begin == header.npos) throw UserError(fmt::format("its header has no '{}'", key));
  return header.substr(begin);
}

// What the value's quotes or brackets hold.
std::string_view inside(std::string_view value) {
  return value.substr(1, value.find(value[0] == '(' ? ')' : value[0], 1) - 1);
}

ir::Shape parse_shape(std::string_view tuple) {
  std::string text(tuple);
  std::ranges::replace(text, ',', ' ');
  std::istringstream sizes(text);
  ir::Shape shape;
  for (std::int64_t size = 0; sizes >> size;) shape.push_back(size);
  if (!sizes.eof()) throw UserError("its shape is malformed");
  return shape;
}

std::string from_fortran_order(const Tensor& tensor, std::int64_t element_size) {
  const std::int64_t count = ir::element_count(tensor.shape);
  std::string bytes(tensor.bytes);
  for (std::int64_t from = 0; from < count; ++from) {
    std::int64_t to = 0;
    std::int64_t rest = from;
    for (const std::int64_t size : tensor.shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(&bytes[to * element_size], &tensor.bytes[from * element_size], element_size);
  }
  return bytes;
}

}  // namespace

Tensor parse_npy(const std::string& bytes) {
  if (bytes.size() < 12 || !bytes.starts_with(kMagic)) throw UserError("it is not an .npy file");
  const std::size_t size_bytes = bytes[kMagic.size()] == 1 ? 2 : 4;
  std::size_t header_size = 0;
  std::memcpy(&header_size, &bytes[8], size_bytes);
  const std::string_view rest = std::string_view(bytes).substr(8 + size_bytes);
  if (header_size > rest.size()) throw UserError("it ends within its header");
  const std::string_view header = rest.substr(0, header_size);

  const std::string_view descr = inside(value_of(header, "descr"));
  const auto type = std::ranges::find(element_types(), descr, &ElementType::numpy);
  if (descr.empty() || type == element_types().end()) {
    throw UserError(fmt::format("the dtype '{}' is not supported; save it as float32", descr));
  }
  Tensor tensor{std::string(type->name), parse_shape(inside(value_of(header, "shape"))),
                rest.substr(header_size)};
  check(tensor);
  const bool fortran = value_of(header, "fortran_order").starts_with("True");
  const auto owner = std::make_shared<const std::string>(
      fortran ? from_fortran_order(tensor, type->size) : std::string(tensor.bytes));
  tensor.bytes = *owner;
  tensor.owner = owner;
  return tensor;
}

Tensor read_npy(const Path& path) {
  const std::string bytes = read_file(path);
  try {
    return parse_npy(bytes);
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace heed::io
