// A program's inputs and outputs, each known by the part that it plays.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace heed::ir {

struct Port {
  enum class Role : std::uint8_t {
    Input,
    Parameter,
    Result,  // Any output that has no other role, such as a function's `result`.
    Watch,
    // A program has at most one of each of these, so they have no name.
    Loss,
    AddedLoss,  // A function's `loss +=` terms alone.
    CrossEntropy,
    Logits,
  };

  Port() = default;
  explicit Port(Role role, std::string name = "") : role(role), name(std::move(name)) {}
  static Port input(std::string name) { return Port(Role::Input, std::move(name)); }
  static Port parameter(std::string name) { return Port(Role::Parameter, std::move(name)); }
  static Port result(std::string name) { return Port(Role::Result, std::move(name)); }
  static Port watch(std::string name) { return Port(Role::Watch, std::move(name)); }
  static Port loss() { return Port(Role::Loss); }
  static Port cross_entropy() { return Port(Role::CrossEntropy); }
  static Port logits() { return Port(Role::Logits); }
  // In decoding, the token that the caller gives each step.
  static Port previous() { return input("previous"); }

  // The gradient of an input or a parameter is an output. That of an output, its cotangent, is an
  // input.
  Port gradient() const;

  // As users and the IR's text spell it: `x`, `loss`, `watch.weight` or `grad.x`.
  std::string text() const;
  // The reverse, for an output. The text does not say whose a gradient is: it is taken for a
  // parameter's.
  static Port output(std::string_view text);

  auto operator<=>(const Port&) const = default;

  Role role = Role::Result;
  std::string name;
  bool is_gradient = false;  // It is the gradient of the port that has this role and name.
};

}  // namespace heed::ir
