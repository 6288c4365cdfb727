// A loaded PTX module: its variables, and the text of each kernel, which is decoded on first use.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/standin/machine/kernel.h"
#include "tests/standin/machine/memory.h"
#include "tests/standin/ptx/lexer.h"

namespace heed::standin {

struct Type {
  enum class Kind : std::uint8_t { None, Bits, Unsigned, Signed, Float, BFloat, Predicate };
  Kind kind = Kind::None;
  int size = 0;

  bool operator==(const Type&) const = default;
  bool is_integer() const { return kind >= Kind::Bits && kind <= Kind::Signed; }
  bool is_signed() const { return kind == Kind::Signed; }
};

// From a name such as `f32`. The kind is None if it names no type.
Type type_named(std::string_view name);

struct Variable {
  std::string_view name;
  Space space = Space::Global;
  std::uint64_t size = 0;  // Zero for the dynamic shared array.
  std::uint64_t alignment = 1;
  int element_size = 1;
  Address address = 0;
};

// Parses what follows a state space, as in `.align 4 .b8 table[16]`.
Variable parse_variable(Lexer& lexer, Space space);

struct Entry {
  Kernel kernel;  // Only its signature, until it is decoded.
  std::vector<Variable> parameters;
  std::string_view body;
  int line = 0;
};

class Module {
 public:
  // Refuses text that is malformed, or that is for a later architecture than `arch`.
  Module(std::string source, int arch, Memory& memory);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  std::map<std::string_view, Entry> entries;
  std::map<std::string_view, Variable> variables;
  int target = 0;

 private:
  struct Release {
    Memory* memory;
    void operator()(Region* region) const { memory->free(*region); }
  };

  void parse_header(Lexer& lexer, int arch);
  void parse_entry(Lexer& lexer);
  void define(Lexer& lexer, Space space, Memory& memory);

  std::string source_;
  int version_ = 0;
  std::vector<std::unique_ptr<Region, Release>> regions_;
};

// Fills in the entry's kernel. Faults on an instruction that the stand-in does not know.
// With `miscompute`, float additions come out a little wrong, like those of a faulty card.
void decode(const Module& module, Entry& entry, bool miscompute);

}  // namespace heed::standin
