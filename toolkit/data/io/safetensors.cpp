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
#include "toolkit/data/io/stored_tensor.h"

namespace heed::io {
namespace {

using Json = nlohmann::json;
using runtime::DType;
using runtime::Tensor;
using Extent = std::pair<std::uint64_t, std::uint64_t>;

constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kChecksumKey = "heed.checksum";

// One tensor as the file has it.
struct Entry {
  std::string type;
  ir::Shape shape;
  std::string_view bytes;
};
using Entries = std::map<std::string, Entry>;

std::string checksum(const std::map<std::string, std::string>& metadata, const Entries& entries,
                     const runtime::MappedFile* mapped = nullptr) {
  Checksum sum;
  for (const auto& [key, value] : metadata) {
    sum.add(key);
    sum.add(value);
  }
  for (const auto& [name, entry] : entries) {
    sum.add(name + entry.type + runtime::describe(entry.shape));
    sum.add(entry.bytes, [&] {
      if (mapped != nullptr) mapped->release_pages();
    });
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

Entry parse_entry(const Json& entry, std::string_view data, std::vector<Extent>& extents) {
  const std::vector<std::int64_t> offsets = counts(entry.at("data_offsets"));
  if (offsets.size() != 2 || offsets[0] > offsets[1]) throw UserError("its offsets are invalid");
  if (offsets[1] > data.size()) {
    throw UserError(
        fmt::format("it ends at byte {} of {}: the file is truncated", offsets[1], data.size()));
  }
  extents.emplace_back(offsets[0], offsets[1]);
  return {entry.at("dtype"), counts(entry.at("shape")),
          data.substr(offsets[0], offsets[1] - offsets[0])};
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

TensorFile parse(std::string_view bytes, const std::shared_ptr<const void>& owner,
                 const runtime::MappedFile* mapped) {
  const auto [header_text, data] = split_header(bytes);
  const Json header = Json::parse(header_text, nullptr, false);
  if (!header.is_object()) throw UserError("its header is not valid JSON");

  TensorFile file;
  Entries entries;
  std::vector<Extent> extents;
  for (const auto& item : header.items()) {
    try {
      if (item.key() == kMetadataKey) {
        if (!item.value().is_null()) item.value().get_to(file.metadata);
        continue;
      }
      const Entry& entry = entries[item.key()] = parse_entry(item.value(), data, extents);
      const DType type = runtime::find_dtype(entry.type);
      if (type == DType::Other) file.other_types[item.key()] = entry.type;
      Tensor& tensor = file.tensors[item.key()] = type == DType::Other
                                                      ? Tensor{type, entry.shape}
                                                      : tensor_in(entry.bytes, type, entry.shape);
      tensor.owner = owner;
      tensor.file = mapped;
    } catch (const UserError& error) {
      throw UserError(fmt::format("tensor `{}`: {}", item.key(), error.what()));
    } catch (const Json::exception&) {
      throw UserError(fmt::format("the header's entry for `{}` is malformed", item.key()));
    }
  }
  check_coverage(std::move(extents), data.size());
  const auto recorded = file.metadata.extract(kChecksumKey);
  if (recorded && recorded.mapped() != checksum(file.metadata, entries, mapped)) {
    throw UserError("it fails its checksum: the file is damaged");
  }
  return file;
}

}  // namespace

const Tensor& TensorFile::readable(const std::string& name) const {
  if (const auto other = other_types.find(name); other != other_types.end())
    throw UserError(fmt::format("`{}` is saved as {}, which is not supported; save it as float32",
                                name, other->second));
  return tensors.at(name);
}

TensorFile parse_safetensors(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return parse(*owner, owner, nullptr);
}

TensorFile read_safetensors(const Path& path) {
  std::error_code ignored;
  // A pipe cannot be mapped.
  const auto mapped =
      is_regular_file(path, ignored) ? std::make_shared<runtime::MappedFile>(path) : nullptr;
  std::string piped = mapped ? "" : read_file(path);
  try {
    return mapped ? parse(mapped->bytes(), mapped, mapped.get())
                  : parse_safetensors(std::move(piped));
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

void write_safetensors(const Path& path, const TensorFile& file, Links links) {
  Json header{{kMetadataKey, file.metadata}};
  std::vector<Tensor> kept;
  Entries entries;
  std::vector<std::string_view> pieces(2);
  std::uint64_t offset = 0;
  for (const auto& [name, given] : file.tensors) {
    if (given.file != nullptr) given.file->require_unchanged();
    const Tensor& tensor = kept.emplace_back(dense(given, DType::F32));
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.data), tensor.bytes());
    const Entry& entry = entries[name] = {std::string(info(tensor.type).name), tensor.shape, bytes};
    header[name] = {{"dtype", entry.type},
                    {"shape", entry.shape},
                    {"data_offsets", {offset, offset + bytes.size()}}};
    offset += bytes.size();
    pieces.push_back(bytes);
  }
  header[kMetadataKey][kChecksumKey] = checksum(file.metadata, entries);
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');  // Aligns the data, for readers that map the file.
  const std::uint64_t size = text.size();
  pieces[0] = {reinterpret_cast<const char*>(&size), sizeof size};
  pieces[1] = text;
  write_file(path, pieces, links);
}

}  // namespace heed::io
