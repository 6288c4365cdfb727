// One walk over an image's members both writes and reads it.
#include "api/export/image.h"

#include <cstring>
#include <tuple>
#include <type_traits>

namespace heed::exported {
namespace {

auto members(toolkit::Field& x) {
  return std::tie(x.name, x.vocabulary, x.length, x.shape, x.labels, x.aligned, x.end_mark,
                  x.target);
}
auto members(Program& x) {
  return std::tie(x.graph, x.plan, x.files, x.locations, x.work_bytes, x.first_kernel);
}
auto members(Variant& x) { return std::tie(x.cpu, x.instructions, x.programs); }
auto members(Vocabulary& x) { return std::tie(x.name, x.unit, x.spaces, x.saved); }
auto members(Parameter& x) { return std::tie(x.name, x.shape, x.floats); }
auto members(Image& x) {
  return std::tie(x.task, x.fields, x.max_length, x.target_lengths, x.vocabularies, x.variants,
                  x.parameters);
}

struct Writer {
  std::string bytes;

  void copy(const void* data, std::size_t size) {
    bytes.append(static_cast<const char*>(data), size);
  }
  void view(std::string_view& data, std::size_t) {
    bytes.resize(ir::round_up(std::ssize(bytes), kAlignment));
    bytes += data;
  }
};

struct Reader {
  const char* bytes = nullptr;
  std::size_t used = 0;

  void copy(void* data, std::size_t size) {
    std::memcpy(data, bytes + used, size);
    used += size;
  }
  void view(std::string_view& data, std::size_t size) {
    data = {bytes + ir::round_up(static_cast<std::int64_t>(used), kAlignment), size};
    used = data.data() + size - bytes;
  }
};

template <class Archive, class T>
void transfer(Archive& archive, T& value) {
  if constexpr (requires { members(value); }) {
    std::apply([&](auto&... member) { (transfer(archive, member), ...); }, members(value));
  } else if constexpr (requires { value.size(); }) {
    std::size_t size = value.size();
    transfer(archive, size);
    if constexpr (std::is_same_v<T, std::string_view>) {
      archive.view(value, size);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value.resize(size);
      archive.copy(value.data(), size);
    } else {
      value.resize(size);
      for (auto& item : value) transfer(archive, item);
    }
  } else {
    static_assert(std::is_trivially_copyable_v<T>);
    archive.copy(&value, sizeof value);
  }
}

}  // namespace

std::string write_image(Image image, std::string_view heading) {
  Writer writer;
  transfer(writer, heading);
  transfer(writer, image);
  return std::move(writer.bytes);
}

Image read_image(const char* bytes) {
  Reader reader{bytes};
  std::string_view heading;
  Image image;
  transfer(reader, heading);
  transfer(reader, image);
  return image;
}

}  // namespace heed::exported
