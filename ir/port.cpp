#include "ir/port.h"

#include <array>

namespace heed::ir {
namespace {

using Role = Port::Role;

constexpr std::string_view kGradient = "grad.";
constexpr std::string_view kWatch = "watch.";
constexpr std::array<std::pair<Role, std::string_view>, 4> kNameless{
    {{Role::Loss, "loss"},
     {Role::AddedLoss, "loss.added"},
     {Role::CrossEntropy, "cross_entropy"},
     {Role::Logits, "logits"}}};

}  // namespace

Port Port::gradient() const {
  Port port = *this;
  port.is_gradient = true;
  return port;
}

std::string Port::text() const {
  std::string out(is_gradient ? kGradient : "");
  if (role == Role::Watch) out += kWatch;
  for (const auto& [each, word] : kNameless) {
    if (each == role) out += word;
  }
  return out + name;
}

Port Port::output(std::string_view text) {
  if (text.starts_with(kGradient))
    return parameter(std::string(text.substr(kGradient.size()))).gradient();
  if (text.starts_with(kWatch)) return watch(std::string(text.substr(kWatch.size())));
  for (const auto& [role, word] : kNameless) {
    if (text == word) return Port(role);
  }
  return result(std::string(text));
}

}  // namespace heed::ir
