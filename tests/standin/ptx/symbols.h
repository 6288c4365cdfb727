// The names that a kernel's body can use: registers, variables and special registers, in scopes.
#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "tests/standin/machine/kernel.h"
#include "tests/standin/ptx/module.h"

namespace heed::standin {

// A register, or, if it has no type, a variable.
struct Symbol {
  Type type;
  Operand operand;
  Address address = 0;
};

// Registers are numbered here, and assign_rows() later gives them their rows.
class Symbols {
 public:
  Symbols(const Module& module, Entry& entry);

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }
  // `%r<count>`, or a single register if `count` is zero.
  void declare_registers(std::string_view name, Type type, std::uint32_t count);
  void declare(const Variable& variable);

  Symbol find(std::string_view name);
  Operand constant(std::uint64_t value, bool wide);
  // A register for results that nothing wants.
  Operand sink(bool wide) { return new_register(wide); }
  std::uint32_t register_count() const { return registers_; }

 private:
  struct Range {
    Type type;
    std::uint32_t first;
    std::uint32_t count;
  };
  struct Scope {
    std::unordered_map<std::string_view, Symbol> names;
    std::unordered_map<std::string_view, Range> ranges;
  };

  Operand new_register(bool wide) { return {.row = registers_++, .wide = wide}; }
  Symbol place(const Variable& variable);
  void place_shared(std::string_view body);

  const Module& module_;
  Kernel& kernel_;
  std::vector<Scope> scopes_;
  std::unordered_map<std::uint64_t, Operand> constants_[2];
  std::uint32_t registers_ = 0;
};

}  // namespace heed::standin
