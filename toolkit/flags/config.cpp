// Turns TOML values into the text that the same flags would have.
#include "toolkit/flags/config.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <map>

#include "toolkit/data/io/files.h"

namespace heed::flags {
namespace {

std::string text_of(const toml::node& node, const Setting& setting) {
  if (const auto* text = node.as_string(); text != nullptr && !text->get().empty())
    return text->get();
  if (const auto* number = node.as_integer()) return fmt::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
  if (const auto* truth = node.as_boolean()) return fmt::to_string(truth->get());
  throw UserError(fmt::format("{}: `{}` takes a number, a boolean or a string that is not empty",
                              setting.where, setting.key));
}

Settings read_config(const std::string& path) {
  toml::table table;
  try {
    table = toml::parse(io::read_file(path), path);
  } catch (const toml::parse_error& error) {
    throw UserError(fmt::format("{}:{}: {}", path, error.source().begin.line, error.description()));
  }
  Settings settings;
  for (const auto& [key, node] : table) {
    Setting setting{
        std::string(key.str()), {}, fmt::format("{}:{}", path, node.source().begin.line)};
    if (const toml::table* entries = node.as_table()) {
      // toml++ sorts a table by its keys, but renames apply in the order in which they are written.
      std::map<toml::source_position, std::string> written;
      for (const auto& [name, value] : *entries) {
        written[value.source().begin] =
            fmt::format("{}={}", name.str(),
                        value.is_string() ? value.ref<std::string>() : text_of(value, setting));
      }
      for (const auto& [place, text] : written) setting.values.push_back(text);
    } else if (const toml::array* items = node.as_array()) {
      for (const toml::node& item : *items) setting.values.push_back(text_of(item, setting));
    } else {
      setting.values.push_back(text_of(node, setting));
    }
    settings.push_back(std::move(setting));
  }
  return settings;
}

}  // namespace

Settings with_config(const Flags& flags, const Settings& given) {
  const auto is_config = [&](const Setting& each) { return flags.find(each).name() == "--config"; };
  const auto config = std::ranges::find_if(given, is_config);
  if (config == given.end() || config->values.empty() || config->values.back().empty())
    return given;
  Settings settings = read_config(config->values.back());
  std::erase_if(settings, [&](const Setting& setting) {
    const Flag& flag = flags.find(setting);
    if (is_config(setting) || !flag.name().starts_with("--"))
      throw UserError(
          fmt::format("{}: a config file cannot give `{}`", setting.where, setting.key));
    return std::ranges::any_of(given, [&](const Setting& other) {
      const Flag& winner = flags.find(other);
      return (&winner == &flag && flag.name() != "--set") ||
             (winner.is_turned_on_by(other.values) && flags.clash(flag, winner));
    });
  });
  settings.insert(settings.end(), given.begin(), given.end());
  return settings;
}

}  // namespace heed::flags
