// One instruction as it is written, and the means to turn it into one that runs. Each family of
// instructions takes the modifiers and the operands that it knows; any left over are a fault.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "tests/standin/machine/kernel.h"
#include "tests/standin/ptx/module.h"

namespace heed::standin {

class Symbols;

struct Argument {
  enum class Kind : std::uint8_t { Value, Address, Vector, Pair };
  Kind kind = Kind::Value;
  bool negated = false;
  std::string_view name;           // Empty for a literal.
  std::uint64_t value = 0;         // The literal, or an offset from the name.
  std::vector<Argument> elements;  // Of `{a, b}`, or of `a|b`.
};

class Statement {
 public:
  Statement(Symbols& symbols, int target, bool miscompute)
      : target(target), miscompute(miscompute), symbols_(symbols) {}

  // Parses up to the semicolon, which it leaves.
  void parse(Lexer& lexer, std::string_view opcode);
  // Faults unless every modifier and argument was used.
  void finish() const;
  [[noreturn]] void reject(const char* why = "unknown instruction") const;
  void require_target(int arch) const;

  bool take(std::string_view modifier);
  // Takes one of the modifiers, and gives its position in the list, or -1.
  int choose(std::initializer_list<std::string_view> modifiers);
  Type take_type();
  Space take_space();

  const Argument& next_argument();
  const Argument* peek_argument() const;

  // Each of these appends an operand. `size` is the type's, which a register must have too, unless
  // `may_be_wider`. Without an argument, they use the next one.
  void input(Type type, const Argument& argument, bool may_be_wider = false);
  void output(Type type, const Argument& argument, bool may_be_wider = false);
  void input(Type type) { input(type, next_argument()); }
  void output(Type type) { output(type, next_argument()); }
  // `d` or `d|p`.
  void output_pair(Type type);
  // `a` or `{a, b, ...}`.
  void vector(Type type, int count, bool is_output, bool may_be_wider = false);
  // `[base+offset]`: the base is the operand, and the offset goes in `offsets[which]`.
  void address(int which = 0);
  // Makes it a collective instruction, of the lanes that the next argument names or of all.
  void members_from_argument();
  void members_all();
  // Sets the handler, and takes the usual arguments: a destination, then sources.
  void simple(Handler handler, Type destination, std::initializer_list<Type> sources);

  std::string_view name;  // The opcode, without its modifiers.
  Instruction instruction;
  std::uint16_t outputs = 0;  // A bit for each operand that is written.
  const int target;
  const bool miscompute;

 private:
  Operand resolve(Type type, const Argument& argument, bool may_be_wider) const;

  Symbols& symbols_;
  std::vector<std::string_view> modifiers_;
  std::vector<Argument> arguments_;
  std::size_t used_ = 0;
};

inline constexpr Type kPredicate{Type::Kind::Predicate, 4};
inline constexpr Type kB16{Type::Kind::Bits, 2};
inline constexpr Type kB32{Type::Kind::Bits, 4};
inline constexpr Type kB64{Type::Kind::Bits, 8};
inline constexpr Type kF32{Type::Kind::Float, 4};
inline constexpr Type kF64{Type::Kind::Float, 8};

// Each says whether the statement is of its family, and if so decodes it.
bool decode_move(Statement& statement);
bool decode_memory(Statement& statement);
bool decode_collective(Statement& statement);
bool decode_comparison(Statement& statement);
// These come last, and are given the statement's type.
bool decode_integer(Statement& statement, Type type);
bool decode_float(Statement& statement, Type type);

}  // namespace heed::standin
