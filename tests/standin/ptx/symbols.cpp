// Looks names up, and lays out a kernel's shared memory, local memory and constants.
#include "tests/standin/ptx/symbols.h"

#include <algorithm>
#include <charconv>

#include "tests/standin/machine/fault.h"

namespace heed::standin {
namespace {

struct SpecialName {
  std::string_view name;
  Special which;
};

constexpr SpecialName kSpecials[] = {
    {"%tid", Special::Thread},
    {"%ntid", Special::BlockSize},
    {"%ctaid", Special::Block},
    {"%nctaid", Special::GridSize},
    {"%laneid", Special::Lane},
    {"%warpid", Special::Warp},
    {"%lanemask_lt", Special::LanesBelow},
    {"%lanemask_le", Special::LanesUpTo},
    {"%lanemask_gt", Special::LanesAbove},
    {"%lanemask_ge", Special::LanesFrom},
    {"%dynamic_smem_size", Special::DynamicShared},
    {"%clock", Special::Clock},
};

Address append(std::uint32_t& used, const Variable& variable) {
  const Address address = used + -used % variable.alignment;
  used = address + variable.size;
  return address;
}

}  // namespace

Symbols::Symbols(const Module& module, Entry& entry)
    : module_(module), kernel_(entry.kernel), scopes_(1) {
  for (const Variable& parameter : entry.parameters) declare(parameter);
  place_shared(entry.body);
}

// Dynamic shared memory follows the static, so all of that is placed before any code is read.
void Symbols::place_shared(std::string_view body) {
  auto& names = scopes_[0].names;
  for (std::size_t at = body.find(".shared"); at != std::string_view::npos;
       at = body.find(".shared", at + 1)) {
    if (body[at - 1] > ' ' && body[at - 1] != ';' && body[at - 1] != '{') continue;
    Lexer lexer(body.substr(at), 0);
    lexer.next();
    if (!lexer.peek().starts_with('.')) continue;
    const Variable variable = parse_variable(lexer, Space::Shared);
    names[variable.name] = place(variable);
  }
  for (const bool dynamic : {false, true}) {
    for (const auto& [name, variable] : module_.variables) {
      if (variable.space == Space::Shared && (variable.size == 0) == dynamic &&
          body.find(name) != std::string_view::npos) {
        names[name] = place(variable);
      }
    }
  }
}

Symbol Symbols::place(const Variable& variable) {
  if (variable.space == Space::Shared) {
    return {.address = kSharedStart + append(kernel_.static_shared, variable)};
  }
  if (variable.space == Space::Local) return {.address = append(kernel_.local_bytes, variable)};
  return {.address = variable.address};
}

void Symbols::declare(const Variable& variable) {
  if (variable.space != Space::Shared) scopes_.back().names[variable.name] = place(variable);
}

void Symbols::declare_registers(std::string_view name, Type type, std::uint32_t count) {
  if (count == 0) {
    scopes_.back().names[name] = {type, new_register(type.size == 8)};
  } else {
    scopes_.back().ranges[name] = {type, registers_, count};
    registers_ += count;
  }
}

Symbol Symbols::find(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::uint32_t index = ~0U;
  std::from_chars(name.begin() + stem.size(), name.end(), index);
  for (std::size_t depth = scopes_.size(); depth-- > 0;) {
    const Scope& scope = scopes_[depth];
    if (auto found = scope.ranges.find(stem); found != scope.ranges.end()) {
      const auto& [type, first, count] = found->second;
      if (index < count) return {type, {.row = first + index, .wide = type.size == 8}};
    }
    if (auto found = scope.names.find(name); found != scope.names.end()) return found->second;
  }
  if (auto found = module_.variables.find(name); found != module_.variables.end()) {
    return place(found->second);
  }
  for (const auto& [special, which] : kSpecials) {
    if (name.substr(0, name.find('.')) != special) continue;
    const Operand operand = new_register(false);
    kernel_.specials.push_back({which, name.ends_with(".z") ? 2 : name.ends_with(".y"), operand});
    return scopes_[0].names[name] = {{Type::Kind::Unsigned, 4}, operand};
  }
  fault(ERROR_ILLEGAL_INSTRUCTION, "unknown name %s", std::string(name).c_str());
}

Operand Symbols::constant(std::uint64_t value, bool wide) {
  const auto [found, added] = constants_[wide].try_emplace(value);
  if (added) {
    const auto row = static_cast<std::uint32_t>(kernel_.constants.size());
    found->second = {.row = row, .constant = 1, .wide = wide};
    Row values;
    for (int i = 0; i < kLanes; ++i) values.lanes[i] = wide && i % 2 == 1 ? value >> 32 : value;
    kernel_.constants.insert(kernel_.constants.end(), wide ? 2 : 1, values);
  }
  return found->second;
}

}  // namespace heed::standin
