// A running CRC-32 of a list of strings.
#include "toolkit/data/io/checksum.h"

#include <fmt/core.h>
#include <zlib.h>

namespace heed::io {

void Checksum::add(std::string_view piece, const std::function<void()>& between) {
  constexpr std::size_t kAtOnce = 2 << 20;
  // With its size, so that moving a boundary between pieces changes the sum.
  const std::uint64_t size = piece.size();
  crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(&size), sizeof size);
  for (std::size_t at = 0; at < size; at += kAtOnce) {
    const std::string_view part = piece.substr(at, kAtOnce);
    crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(part.data()), part.size());
    if (between) between();
  }
}

std::string Checksum::text() const { return fmt::format("{:08x}", crc_); }

}  // namespace heed::io
