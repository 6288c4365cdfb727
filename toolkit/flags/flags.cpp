#include "toolkit/flags/flags.h"

#include <algorithm>

#include "toolkit/data/text/unicode.h"

namespace heed::flags {
namespace {

Flag::Take appender(Strings& target) {
  return [&target](const std::string& text) { target.push_back(text); };
}

bool lists(const Strings& names, const std::string& name) {
  return std::ranges::count(names, name) != 0;
}

std::string placed(const Setting& setting, const std::string& message) {
  return setting.where.empty() ? message : setting.where + ": " + message;
}

void take_values(const Flag& flag, const Setting& setting) {
  if ((flag.kind == Flag::Kind::One || flag.kind == Flag::Kind::Switch) &&
      setting.values.size() != 1) {
    throw UserError(fmt::format("{} takes one value, not {}", flag.name(), setting.values.size()));
  }
  for (const std::string& value : setting.values) {
    if (flag.kind != Flag::Kind::List) {
      flag.take(value);
      continue;
    }
    for (const std::string& item : text::split(value, ',')) {
      if (!item.empty()) flag.take(item);
    }
  }
}

}  // namespace

std::pair<std::string, std::string> parse_assignment(const std::string& flag,
                                                     const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == text.npos) {
    throw UserError(fmt::format("{} takes NAME=VALUE, not `{}`", flag, text));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

bool Flag::is_turned_on_by(const Strings& values) const {
  return !values.empty() && (kind != Kind::Switch || values[0] != "false");
}

Flag& Flag::require() {
  required = true;
  return *this;
}

Flag& Flag::excludes(const std::string& other) {
  excluded.push_back(other);
  return *this;
}

Flag& Flag::needs(const std::string& other) {
  needed.push_back(other);
  return *this;
}

Flag& Flag::implies(bool& target) {
  take = [&target, before = std::move(take)](const std::string& text) {
    before(text);
    target = true;
  };
  return *this;
}

const Flag& Flags::find(const Setting& setting) const {
  const std::string dashed = "--" + text::replace_all(setting.key, "_", "-");
  Strings known;
  for (const Flag& flag : flags_) {
    if (lists(flag.names, setting.key) || lists(flag.names, dashed)) return flag;
    if (flag.name().starts_with("--"))
      known.push_back(text::replace_all(flag.name().substr(2), "-", "_"));
  }
  throw UserError(placed(setting, fmt::format("unknown key `{}`; the keys are {}", setting.key,
                                              fmt::join(known, ", "))));
}

bool Flags::clash(const Flag& a, const Flag& b) const {
  return lists(a.excluded, b.name()) || lists(b.excluded, a.name());
}

void Flags::apply(const Settings& settings) const {
  std::vector<const Flag*> given;
  for (const Setting& setting : settings) {
    const Flag& flag = find(setting);
    try {
      if (!setting.values.empty()) take_values(flag, setting);
    } catch (const UserError& error) {
      throw UserError(placed(setting, error.what()));
    }
    if (flag.is_turned_on_by(setting.values)) given.push_back(&flag);
  }
  for (const Flag* flag : given) {
    for (const Flag* other : given) {
      if (clash(*flag, *other))
        throw UserError(fmt::format("{} excludes {}", flag->name(), other->name()));
    }
    for (const std::string& name : flag->needed) {
      if (std::ranges::count(given, name, &Flag::name) == 0)
        throw UserError(fmt::format("{} requires {}", flag->name(), name));
    }
  }
}

Flag& Flags::add(Kind kind, const std::string& names, const std::string& value, Flag::Take take,
                 const std::string& help) {
  return flags_.emplace_back(
      Flag{kind, text::split(names, ','), value, std::move(take), help, heading_});
}

Flag& Flags::flag(const std::string& names, bool& target, const std::string& help) {
  Flag& added = choice<bool>(names, target, {{"true", true}, {"false", false}}, help);
  added.kind = Kind::Switch;
  added.value.clear();
  return added;
}

Flag& Flags::text(const std::string& names, const std::string& value, std::string& target,
                  const std::string& help) {
  return add(Kind::One, names, value, [&target](const std::string& text) { target = text; }, help);
}

Flag& Flags::files(const std::string& names, Strings& target, const std::string& help,
                   const char* value) {
  return add(Kind::Words, names, value, appender(target), help);
}

Flag& Flags::list(const std::string& names, const std::string& value, Strings& target,
                  const std::string& help) {
  return add(Kind::List, names, value, appender(target), help);
}

Flag& Flags::assignments(const std::string& names, const std::string& value, Assignments& target,
                         const std::string& help) {
  const auto take = [&target, names](const std::string& text) {
    target.push_back(parse_assignment(names, text));
  };
  return add(Kind::Each, names, value, take, help);
}

}  // namespace heed::flags
