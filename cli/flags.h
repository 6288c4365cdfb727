// Typed flags over CLI11, whose errors say what the flag takes.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ir/error.h"
#include "runtime/train/options.h"

namespace heed::cli {

using runtime::Assignments;
using Strings = std::vector<std::string>;
template <class T>
using Choices = std::vector<std::pair<std::string, T>>;

inline constexpr double kMany = 1e15;
inline constexpr double kTiny = 1e-30;
inline constexpr double kAlmostOne = 0.999999999;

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

inline std::pair<std::string, std::string> parse_assignment(const std::string& flag,
                                                            const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == text.npos) {
    throw UserError(fmt::format("{} takes NAME=VALUE, not `{}`", flag, text));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

// Adds flags to one command, under the latest heading.
class Flags {
 public:
  using Take = std::function<void(const std::string&)>;

  explicit Flags(CLI::App* command) : command_(command) {}

  CLI::App& command() const { return *command_; }
  void heading(const char* title) const { command_->option_defaults()->group(title); }

  CLI::Option* one(const std::string& name, const std::string& value, const Take& take,
                   const std::string& help) const {
    return command_->add_option_function<std::string>(name, take, help)
        ->option_text(value)
        ->take_last();
  }
  // It may be repeated; and takes several words at once only if `greedy`.
  CLI::Option* each(const std::string& name, const std::string& value, const Take& take,
                    const std::string& help, bool greedy = false) const {
    const auto all = [take](const Strings& texts) { std::ranges::for_each(texts, take); };
    return command_->add_option_function<Strings>(name, all, help)
        ->option_text(value)
        ->allow_extra_args(greedy)
        ->take_all();
  }
  CLI::Option* flag(const std::string& name, bool& target, const std::string& help) const {
    return command_->add_flag(name, target, help)->option_text(" ");
  }
  CLI::Option* text(const std::string& name, const std::string& value, std::string& target,
                    const std::string& help) const {
    return one(name, value, [&target](const std::string& text) { target = text; }, help);
  }
  CLI::Option* files(const std::string& name, Strings& target, const std::string& help,
                     const char* value = "FILE...") const {
    return each(
        name, value, [&target](const std::string& text) { target.push_back(text); }, help, true);
  }
  CLI::Option* list(const std::string& name, const std::string& value, Strings& target,
                    const std::string& help) const {
    return each(
               name, value, [&target](const std::string& text) { target.push_back(text); }, help)
        ->delimiter(',');
  }
  CLI::Option* assignments(const std::string& name, const std::string& value, Assignments& target,
                           const std::string& help) const {
    return each(
        name, value,
        [&target, name](const std::string& text) {
          target.push_back(parse_assignment(name, text));
        },
        help);
  }
  // A default that the range leaves out stands for "none", and is not shown.
  template <class T>
  CLI::Option* number(const std::string& name, T& target, double least, double most,
                      const std::string& help) const {
    const std::string usual = target > 0 ? fmt::format(" [{}]", target) : "";
    return one(
        name, std::is_integral_v<T> ? "N" : "X",
        [=, &target](const std::string& text) {
          target = parse_number<T>(name, text, least, most);
        },
        help + usual);
  }
  template <class T>
  CLI::Option* number(const std::string& name, std::optional<T>& target, double least, double most,
                      const std::string& help) const {
    return one(
        name, std::is_integral_v<T> ? "N" : "X",
        [=, &target](const std::string& text) {
          target = parse_number<T>(name, text, least, most);
        },
        help);
  }
  template <class T, class Target>
  CLI::Option* choice(const std::string& name, Target& target, const Choices<T>& choices,
                      const std::string& help) const {
    return one(
        name, names_of(choices),
        [=, &target](const std::string& text) { target = parse_choice(name, text, choices); },
        help);
  }

 private:
  CLI::App* command_;
};

}  // namespace heed::cli
