// Reads a TOML file of flags.
#pragma once

#include <string>
#include <vector>

namespace heed::cli {

// `set.Hidden = 64` under a table comes as the key `set` with the value `Hidden=64`.
struct Setting {
  std::string key;
  std::vector<std::string> values;
  std::string where;  // "file:line"
};

// Throws UserError.
std::vector<Setting> read_config(const std::string& path);

}  // namespace heed::cli
