// Parses an instruction's modifiers and arguments, and binds the arguments to operands.
#include "tests/standin/ptx/statement.h"

#include <algorithm>

#include "tests/standin/machine/fault.h"
#include "tests/standin/ptx/symbols.h"

namespace heed::standin {
namespace {

Argument parse_value(Lexer& lexer) {
  Argument argument;
  argument.negated = lexer.accept("!");
  const char first = lexer.peek().empty() ? '0' : lexer.peek()[0];
  if (first == '-' || (first >= '0' && first <= '9')) {
    argument.value = lexer.number();
  } else if (lexer.accept("WARP_SZ")) {
    argument.value = kLanes;
  } else {
    argument.name = lexer.next();
    if (lexer.accept("+") || lexer.peek() == "-") argument.value = lexer.number();
  }
  return argument;
}

Argument parse_argument(Lexer& lexer) {
  if (lexer.accept("[")) {
    Argument argument = parse_value(lexer);
    argument.kind = Argument::Kind::Address;
    lexer.expect("]");
    return argument;
  }
  if (lexer.accept("{")) {
    Argument argument{.kind = Argument::Kind::Vector};
    do {
      argument.elements.push_back(parse_value(lexer));
    } while (lexer.accept(","));
    lexer.expect("}");
    return argument;
  }
  Argument argument = parse_value(lexer);
  if (!lexer.accept("|")) return argument;
  return {.kind = Argument::Kind::Pair, .elements = {argument, parse_value(lexer)}};
}

}  // namespace

void Statement::parse(Lexer& lexer, std::string_view opcode) {
  instruction = {};
  outputs = 0;
  used_ = 0;
  modifiers_.clear();
  arguments_.clear();
  name = opcode.substr(0, opcode.find('.'));
  for (opcode.remove_prefix(name.size()); !opcode.empty();) {
    modifiers_.push_back(opcode.substr(1, opcode.find('.', 1) - 1));
    opcode.remove_prefix(modifiers_.back().size() + 1);
  }
  if (name == "call") reject();
  if (lexer.peek() == ";") return;
  do {
    arguments_.push_back(parse_argument(lexer));
  } while (lexer.accept(","));
}

void Statement::finish() const {
  if (!modifiers_.empty()) {
    reject(text("unknown instruction, with .%s", std::string(modifiers_[0]).c_str()).c_str());
  }
  if (used_ != arguments_.size()) reject("too many operands");
}

void Statement::reject(const char* why) const { fault(ERROR_ILLEGAL_INSTRUCTION, "%s", why); }

void Statement::require_target(int arch) const {
  if (target < arch) reject(text("the instruction needs .target sm_%d", arch).c_str());
}

bool Statement::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Statement::choose(std::initializer_list<std::string_view> modifiers) {
  for (int i = 0; i < modifiers.size(); ++i) {
    if (take(modifiers.begin()[i])) return i;
  }
  return -1;
}

Type Statement::take_type() {
  for (const std::string_view modifier : modifiers_) {
    const Type type = type_named(modifier);
    if (type.size != 0 && take(modifier)) return type;
  }
  reject();
}

Space Statement::take_space() {
  if (take("shared::cta")) return Space::Shared;
  return static_cast<Space>(choose({"global", "shared", "local", "param", "const"}) + 1);
}

const Argument& Statement::next_argument() {
  if (used_ == arguments_.size()) reject("too few operands");
  return arguments_[used_++];
}

const Argument* Statement::peek_argument() const {
  return used_ < arguments_.size() ? &arguments_[used_] : nullptr;
}

Operand Statement::resolve(Type type, const Argument& argument, bool may_be_wider) const {
  if (argument.kind != Argument::Kind::Value || argument.negated) reject("unknown form of operand");
  const bool wide = type.size == 8;
  if (argument.name.empty()) {
    const bool truth = type == kPredicate && argument.value != 0;
    return symbols_.constant(truth ? kAllLanes : argument.value, wide);
  }
  if (argument.name == "_") return symbols_.sink(wide);
  const Symbol symbol = symbols_.find(argument.name);
  if (symbol.type.size == 0) return symbols_.constant(symbol.address + argument.value, wide);
  const bool fits = may_be_wider ? symbol.type.size >= type.size : symbol.type.size == type.size;
  if (!fits || (symbol.type == kPredicate) != (type == kPredicate) || argument.value != 0) {
    reject(text("%s does not have the instruction's type", std::string(argument.name).c_str())
               .c_str());
  }
  return symbol.operand;
}

void Statement::input(Type type, const Argument& argument, bool may_be_wider) {
  instruction.operands[instruction.operand_count++] = resolve(type, argument, may_be_wider);
}

void Statement::output(Type type, const Argument& argument, bool may_be_wider) {
  outputs |= 1 << instruction.operand_count;
  input(type, argument, may_be_wider);
  if (instruction.operands[instruction.operand_count - 1].constant) reject("not a register");
}

void Statement::output_pair(Type type) {
  const Argument& argument = next_argument();
  const bool pair = argument.kind == Argument::Kind::Pair;
  output(type, pair ? argument.elements[0] : argument);
  output(kPredicate, pair ? argument.elements[1] : Argument{.name = "_"});
}

void Statement::vector(Type type, int count, bool is_output, bool may_be_wider) {
  const Argument& argument = next_argument();
  const bool braced = argument.kind == Argument::Kind::Vector;
  if ((braced ? argument.elements.size() : 1) != count) reject("a vector has the wrong length");
  for (int i = 0; i < count; ++i) {
    const Argument& element = braced ? argument.elements[i] : argument;
    if (is_output) {
      output(type, element, may_be_wider);
    } else {
      input(type, element, may_be_wider);
    }
  }
}

void Statement::address(int which) {
  const Argument& argument = next_argument();
  if (argument.kind != Argument::Kind::Address) reject("an address is missing");
  const bool is_register = !argument.name.empty() && symbols_.find(argument.name).type.size != 0;
  input(is_register ? kB32 : kB64, {.name = argument.name}, true);
  instruction.offsets[which] = static_cast<std::int64_t>(argument.value);
}

void Statement::members_from_argument() {
  instruction.flow = Flow::Collective;
  instruction.members = resolve(kB32, next_argument(), false);
}

void Statement::members_all() {
  instruction.flow = Flow::Collective;
  instruction.members = symbols_.constant(kAllLanes, false);
}

void Statement::simple(Handler handler, Type destination, std::initializer_list<Type> sources) {
  if (handler == nullptr) reject();
  instruction.run = handler;
  output(destination);
  for (const Type source : sources) input(source);
}

}  // namespace heed::standin
