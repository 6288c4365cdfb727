// An .npy file is a magic string, a version, the size of its header, a Python dict and the data.
#include "toolkit/data/io/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <sstream>
#include <utility>

#include "ir/error.h"
#include "toolkit/data/io/stored_tensor.h"

namespace heed::io {
namespace {

using runtime::Tensor;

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
  for (std::string word; sizes >> word;) {
    const char* last = word.data() + word.size();
    const auto [end, error] = std::from_chars(word.data(), last, shape.emplace_back());
    if (end != last || error != std::errc()) throw UserError("its shape is malformed");
  }
  return shape;
}

}  // namespace

Tensor parse_npy(std::string content) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  const std::string& bytes = *owner;
  if (bytes.size() < 12 || !bytes.starts_with(kMagic)) throw UserError("it is not an .npy file");
  const std::size_t size_bytes = bytes[kMagic.size()] == 1 ? 2 : 4;
  std::size_t header_size = 0;
  std::memcpy(&header_size, &bytes[8], size_bytes);
  const std::string_view rest = std::string_view(bytes).substr(8 + size_bytes);
  if (header_size > rest.size()) throw UserError("it ends within its header");
  const std::string_view header = rest.substr(0, header_size);

  const std::string_view descr = inside(value_of(header, "descr"));
  const runtime::DType type = runtime::find_dtype(descr, &runtime::DTypeInfo::numpy);
  if (type == runtime::DType::Other) {
    throw UserError(fmt::format("the dtype '{}' is not supported; save it as float32", descr));
  }
  Tensor tensor =
      tensor_in(rest.substr(header_size), type, parse_shape(inside(value_of(header, "shape"))));
  tensor.owner = owner;
  if (tensor.size() == 0 || !value_of(header, "fortran_order").starts_with("True")) return tensor;
  for (std::int64_t stride = info(type).size; const std::int64_t size : tensor.shape)
    tensor.strides.push_back(std::exchange(stride, stride * size));
  return tensor;
}

Tensor read_npy(const Path& path) {
  std::string bytes = read_file(path);
  try {
    return parse_npy(std::move(bytes));
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace heed::io
