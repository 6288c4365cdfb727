// A safetensors file is the size of its header in eight bytes, a JSON header, and the data.
#include "toolkit/data/io/safetensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "ir/error.h"
#include "toolkit/data/io/checksum.h"

namespace heed::io {
namespace {

using Json = nlohmann::json;
using Extent = std::pair<std::uint64_t, std::uint64_t>;

constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kChecksumKey = "heed.checksum";

std::string checksum(const TensorFile& file) {
  Checksum sum;
  for (const auto& [key, value] : file.metadata) {
    sum.add(key);
    sum.add(value);
  }
  for (const auto& [name, tensor] : file.tensors) {
    sum.add(name + tensor.type + describe(tensor.shape));
    sum.add(tensor.bytes);
  }
  return sum.text();
}

std::vector<std::int64_t> counts(const Json& list) {
  const auto is_count = [](const Json& item) {
    return item.is_number_unsigned() && item.get<std::int64_t>() >= 0;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_count)) {
    throw UserError("its shape and offsets must be lists of whole numbers");
  }
  return list;
}

Tensor parse_entry(const Json& entry, std::string_view data, std::vector<Extent>& extents) {
  const std::vector<std::int64_t> offsets = counts(entry.at("data_offsets"));
  if (offsets.size() != 2 || offsets[0] > offsets[1]) throw UserError("its offsets are invalid");
  if (offsets[1] > data.size()) {
    throw UserError(
        fmt::format("it ends at byte {} of {}: the file is truncated", offsets[1], data.size()));
  }
  extents.emplace_back(offsets[0], offsets[1]);
  Tensor tensor{entry.at("dtype"), counts(entry.at("shape")),
                data.substr(offsets[0], offsets[1] - offsets[0])};
  // A type that Heed cannot read is an error only once the tensor is wanted.
  if (is_readable(tensor)) check(tensor);
  return tensor;
}

void check_coverage(std::vector<Extent> extents, std::uint64_t data_size) {
  extents.emplace_back(data_size, data_size);
  std::ranges::sort(extents);
  std::uint64_t covered = 0;
  for (const auto& [begin, end] : extents) {
    if (begin < covered) throw UserError("two tensors overlap");
    if (begin > covered) throw UserError(fmt::format("no tensor owns data byte {}", covered));
    covered = end;
  }
}

std::pair<std::string_view, std::string_view> split_header(std::string_view bytes) {
  std::uint64_t size = 0;
  if (bytes.size() <= sizeof size) throw UserError("it is too short for a safetensors file");
  std::memcpy(&size, bytes.data(), sizeof size);
  bytes.remove_prefix(sizeof size);
  if (size > kMaxHeaderBytes || bytes.front() != '{') {
    throw UserError("it is not a safetensors file");
  }
  if (size > bytes.size()) throw UserError("it ends within its header: the file is truncated");
  return {bytes.substr(0, size), bytes.substr(size)};
}

}  // namespace

TensorFile parse_safetensors(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  const auto [header_text, data] = split_header(*owner);
  const Json header = Json::parse(header_text, nullptr, false);
  if (!header.is_object()) throw UserError("its header is not valid JSON");

  TensorFile file;
  std::vector<Extent> extents;
  for (const auto& item : header.items()) {
    try {
      if (item.key() != kMetadataKey) {
        (file.tensors[item.key()] = parse_entry(item.value(), data, extents)).owner = owner;
      } else if (!item.value().is_null()) {
        item.value().get_to(file.metadata);
      }
    } catch (const UserError& error) {
      throw UserError(fmt::format("tensor `{}`: {}", item.key(), error.what()));
    } catch (const Json::exception&) {
      throw UserError(fmt::format("the header's entry for `{}` is malformed", item.key()));
    }
  }
  check_coverage(std::move(extents), data.size());
  const auto recorded = file.metadata.extract(kChecksumKey);
  if (recorded && recorded.mapped() != checksum(file)) {
    throw UserError("it fails its checksum: the file is damaged");
  }
  return file;
}

TensorFile read_safetensors(const Path& path) {
  std::string bytes = read_file(path);
  try {
    return parse_safetensors(std::move(bytes));
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

void write_safetensors(const Path& path, const TensorFile& file, Links links) {
  Json header{{kMetadataKey, file.metadata}};
  header[kMetadataKey][kChecksumKey] = checksum(file);
  std::vector<std::string_view> pieces(2);
  std::uint64_t offset = 0;
  for (const auto& [name, tensor] : file.tensors) {
    header[name] = {{"dtype", tensor.type},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
    pieces.push_back(tensor.bytes);
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');  // Aligns the data, for readers that map the file.
  const std::uint64_t size = text.size();
  pieces[0] = {reinterpret_cast<const char*>(&size), sizeof size};
  pieces[1] = text;
  write_file(path, pieces, links);
}

std::map<std::string, ir::Shape> shapes(const TensorFile& file) {
  std::map<std::string, ir::Shape> result;
  for (const auto& [name, tensor] : file.tensors) result[name] = tensor.shape;
  return result;
}

runtime::Arrays to_arrays(const TensorFile& file) {
  runtime::Arrays arrays;
  for (const auto& [name, tensor] : file.tensors) arrays[name] = to_array(tensor);
  return arrays;
}

void write_arrays(const Path& path, const runtime::Arrays& arrays) {
  TensorFile file;
  for (const auto& [name, array] : arrays) file.tensors[name] = to_tensor(array);
  write_safetensors(path, file);
}

}  // namespace heed::io
