// A running CRC-32 of a list of strings, for noticing damage and change.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace heed::io {

class Checksum {
 public:
  // Calls `between`, if it is given, after each two megabytes.
  void add(std::string_view piece, const std::function<void()>& between = {});
  // Eight hexadecimal digits.
  std::string text() const;

 private:
  std::uint64_t crc_ = 0;
};

}  // namespace heed::io
