// Any bytes are either refused as a user's mistake, or give tensors that can be read whole.
#include <cstdint>
#include <string>

#include "ir/error.h"
#include "toolkit/data/io/npy.h"
#include "toolkit/data/io/safetensors.h"

namespace {

// Random bytes would seldom give the header's size, so a newline may mark its end instead.
std::string with_header_size(std::string bytes) {
  const std::uint64_t size = bytes.find('\n');
  if (!bytes.starts_with('{') || size == std::string::npos) return bytes;
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + bytes.erase(size, 1);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace heed;
  const std::string bytes(data, data + size);
  try {
    if (bytes.starts_with("\x93")) {
      to_doubles(io::parse_npy(bytes));
    } else {
      const io::TensorFile file = io::parse_safetensors(with_header_size(bytes));
      for (const auto& entry : file.tensors) to_doubles(file.readable(entry.first));
    }
  } catch (const UserError&) {
    return 0;
  }
  return 0;
}
