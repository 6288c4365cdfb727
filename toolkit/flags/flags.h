// Tables of named, typed options. The command line, config files, Python's keywords and the C API's
// options all fill the same tables, and so share their names, ranges and messages.
#pragma once

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ir/error.h"

namespace heed::flags {

using Strings = std::vector<std::string>;
using Assignments = std::vector<std::pair<std::string, std::string>>;
template <class T>
using Choices = std::vector<std::pair<std::string, T>>;

inline constexpr double kMany = 1e15;
inline constexpr double kTiny = 1e-30;
inline constexpr double kAlmostOne = 0.999999999;
inline constexpr double kMaxLength = 65536;

template <class T>
T parse_number(const std::string& flag, const std::string& text, double least, double most) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const auto real = static_cast<double>(value);
  if (error == std::errc() && *end == '\0' && real >= least && real <= most) return value;
  const std::string from = least == kTiny ? "above 0" : fmt::format("of at least {}", least);
  const std::string to = most == kMany        ? ""
                         : most == kAlmostOne ? " and under 1"
                                              : fmt::format(" and at most {}", most);
  throw UserError(fmt::format("{} takes a {} {}{}, not `{}`", flag,
                              std::is_integral_v<T> ? "whole number" : "number", from, to, text));
}

// For an enum whose names are listed in the order of its values.
template <class T, std::size_t kCount>
Choices<T> choices_of(const std::array<const char*, kCount>& names) {
  Choices<T> choices;
  for (const char* name : names) choices.emplace_back(name, static_cast<T>(choices.size()));
  return choices;
}

template <class T>
std::string names_of(const Choices<T>& choices) {
  Strings names;
  for (const auto& choice : choices) names.push_back(choice.first);
  return fmt::to_string(fmt::join(names, "|"));
}

template <class T>
T parse_choice(const std::string& flag, const std::string& text, const Choices<T>& choices) {
  for (const auto& [name, value] : choices) {
    if (name == text) return value;
  }
  throw UserError(fmt::format("{} takes {}, not `{}`", flag, names_of(choices), text));
}

std::pair<std::string, std::string> parse_assignment(const std::string& flag,
                                                     const std::string& text);

struct Flag {
  enum class Kind : std::uint8_t {
    Switch,  // Takes "true" or "false".
    One,
    Each,   // May be repeated.
    List,   // The same, and commas separate values.
    Words,  // On a command line, takes all the words that follow it.
  };
  using Take = std::function<void(const std::string&)>;

  Kind kind = Kind::One;
  Strings names;      // As in "-o" and "--out"; or, for a positional argument, "spec".
  std::string value;  // Stands for the value in help, as in "FILE" or "adam|adamw|sgd".
  Take take;
  std::string help;
  std::string heading;
  bool required = false;  // On a command line.
  Strings excluded;
  Strings needed;

  // The first that is not a single letter.
  const std::string& name() const { return names[names.size() > 1 && names[0].size() == 2]; }
  // An empty list, or a switch that is off, neither needs nor excludes another flag.
  bool is_turned_on_by(const Strings& values) const;
  Flag& require();
  Flag& excludes(const std::string& other);
  Flag& needs(const std::string& other);
  // Giving this flag also sets `target`.
  Flag& implies(bool& target);
};

// What the user gave for one flag.
struct Setting {
  std::string key;  // A flag's name; its dashes may be left off, or be underscores.
  Strings values;
  std::string where;  // As in "run.toml:3"; or empty.
};

using Settings = std::vector<Setting>;

// Each flag writes to a target that must outlive the table. Commas separate a flag's `names`.
class Flags {
 public:
  using Kind = Flag::Kind;

  const std::deque<Flag>& all() const { return flags_; }
  // Throws UserError if there is no such flag.
  const Flag& find(const Setting& setting) const;
  bool clash(const Flag& a, const Flag& b) const;
  // Throws UserError for an unknown key, a bad value, or flags that do not go together.
  void apply(const Settings& settings) const;

  // Of the flags that follow.
  void heading(const char* title) { heading_ = title; }

  Flag& add(Kind kind, const std::string& names, const std::string& value, Flag::Take take,
            const std::string& help);
  Flag& flag(const std::string& names, bool& target, const std::string& help);
  Flag& text(const std::string& names, const std::string& value, std::string& target,
             const std::string& help);
  Flag& files(const std::string& names, Strings& target, const std::string& help,
              const char* value = "FILE...");
  Flag& list(const std::string& names, const std::string& value, Strings& target,
             const std::string& help);
  Flag& assignments(const std::string& names, const std::string& value, Assignments& target,
                    const std::string& help);

  // A default that the range leaves out stands for "none", and is not shown.
  template <class T>
  Flag& number(const std::string& name, T& target, double least, double most,
               const std::string& help) {
    return ranged<T>(name, target, least, most,
                     target > 0 ? fmt::format("{} [{}]", help, target) : help);
  }
  template <class T>
  Flag& number(const std::string& name, std::optional<T>& target, double least, double most,
               const std::string& help) {
    return ranged<T>(name, target, least, most, help);
  }
  template <class T, class Target>
  Flag& choice(const std::string& names, Target& target, const Choices<T>& choices,
               const std::string& help) {
    const std::string name = names.substr(0, names.find(','));
    return add(
        Kind::One, names, names_of(choices),
        [=, &target](const std::string& text) { target = parse_choice(name, text, choices); },
        help);
  }

 private:
  template <class T, class Target>
  Flag& ranged(const std::string& name, Target& target, double least, double most,
               const std::string& help) {
    return add(
        Kind::One, name, std::is_integral_v<T> ? "N" : "X",
        [=, &target](const std::string& text) {
          target = parse_number<T>(name, text, least, most);
        },
        help);
  }

  std::deque<Flag> flags_;
  std::string heading_;
};

}  // namespace heed::flags
