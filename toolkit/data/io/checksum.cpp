// A running CRC-32 of a list of strings.
#include "toolkit/data/io/checksum.h"

#include <fmt/core.h>
#include <zlib.h>

namespace heed::io {

void Checksum::add(std::string_view piece) {
  // With its size, so that moving a boundary between pieces changes the sum.
  const std::uint64_t size = piece.size();
  crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(&size), sizeof size);
  if (size > 0) crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(piece.data()), size);
}

std::string Checksum::text() const { return fmt::format("{:08x}", crc_); }

}  // namespace heed::io
