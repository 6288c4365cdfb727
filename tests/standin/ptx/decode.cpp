// Decodes a kernel's body: its declarations, scopes, labels and branches. The other instructions
// go to their families.
#include <algorithm>

#include "tests/standin/machine/fault.h"
#include "tests/standin/machine/warp.h"
#include "tests/standin/ptx/layout.h"
#include "tests/standin/ptx/module.h"
#include "tests/standin/ptx/statement.h"
#include "tests/standin/ptx/symbols.h"

namespace heed::standin {
namespace {

class Decoder {
 public:
  Decoder(const Module& module, Entry& entry, bool miscompute)
      : kernel_(entry.kernel),
        lexer_(entry.body, entry.line),
        symbols_(module, entry),
        statement_(symbols_, module.target, miscompute) {}

  void decode() {
    lexer_.expect("{");
    if (const std::vector<Jump> unresolved = scope(); !unresolved.empty()) {
      blame(unresolved[0].pc, "unknown label");
    }
    kernel_.code.push_back({.flow = Flow::Exit});
    kernel_.lines.push_back({lexer_.line(), "}"});
    outputs_.push_back(0);
    rank_instructions(kernel_);
    assign_rows(kernel_, outputs_, symbols_.register_count());
  }

 private:
  struct Jump {
    std::size_t pc;
    std::string_view label;
  };

  // Reads up to a closing brace, and returns the jumps to labels that are further out.
  std::vector<Jump> scope() {
    std::unordered_map<std::string_view, std::uint32_t> labels;
    std::vector<Jump> jumps;
    symbols_.open_scope();
    while (!lexer_.accept("}")) {
      if (lexer_.accept("{")) {
        for (const Jump& jump : scope()) jumps.push_back(jump);
      } else if (lexer_.peek().starts_with('.')) {
        directive();
      } else if (!lexer_.accept(";")) {
        const int line = lexer_.line();
        const std::string_view first = lexer_.next();
        if (lexer_.accept(":")) {
          labels[first] = kernel_.code.size();
        } else {
          instruction(first, line, jumps);
        }
      }
    }
    symbols_.close_scope();
    std::erase_if(jumps, [&](const Jump& jump) {
      const auto found = labels.find(jump.label);
      if (found != labels.end()) kernel_.code[jump.pc].target = found->second;
      return found != labels.end();
    });
    return jumps;
  }

  void directive() {
    if (lexer_.peek().starts_with(".reg")) {
      // Inline assembly often leaves out the space in `.reg .b32`.
      const std::string_view joined = lexer_.next().substr(4);
      const std::string_view name = joined.empty() ? lexer_.next() : joined;
      const Type type = name.empty() ? Type{} : type_named(name.substr(1));
      if (type.size == 0) lexer_.fail("registers of a known type");
      do {
        const std::string_view stem = lexer_.next();
        const bool many = lexer_.accept("<");
        symbols_.declare_registers(stem, type, many ? lexer_.number() : 0);
        if (many) lexer_.expect(">");
      } while (lexer_.accept(","));
    } else if (lexer_.accept(".local") || lexer_.accept(".param")) {
      symbols_.declare(parse_variable(lexer_, Space::Local));
    } else if (lexer_.accept(".shared")) {
      symbols_.declare(parse_variable(lexer_, Space::Shared));
    } else if (lexer_.accept(".pragma")) {
      lexer_.next();
    } else {
      lexer_.fail("a declaration");
    }
    lexer_.expect(";");
  }

  void instruction(std::string_view first, int line, std::vector<Jump>& jumps) {
    const std::size_t pc = kernel_.code.size();
    const auto* end = first.begin();
    while (*end != ';' && *end != '\0') ++end;
    kernel_.code.emplace_back();
    kernel_.lines.push_back({line, {first.begin(), end}});
    const bool guarded = first == "@";
    const bool negated = guarded && lexer_.accept("!");
    const std::string_view guard = guarded ? lexer_.next() : "";
    Statement& s = statement_;
    try {
      s.parse(lexer_, guarded ? lexer_.next() : first);
      if (guarded) {
        const Symbol predicate = symbols_.find(guard);
        if (predicate.type != kPredicate) s.reject("the guard is not a predicate");
        s.instruction.guarded = true;
        s.instruction.guard_negated = negated;
        s.instruction.guard = predicate.operand;
      }
      if (s.name == "bra") {
        s.take("uni");
        s.instruction.flow = Flow::Branch;
        jumps.push_back({pc, s.next_argument().name});
      } else if (s.name == "ret" || s.name == "exit") {
        s.take("uni");
        s.instruction.flow = Flow::Exit;
      } else if (!decode_move(s) && !decode_memory(s) && !decode_comparison(s) &&
                 !decode_collective(s)) {
        const Type type = s.take_type();
        if (!(type.kind == Type::Kind::Float ? decode_float(s, type) : decode_integer(s, type))) {
          s.reject();
        }
      }
      s.finish();
    } catch (const Fault& cause) {
      blame(pc, cause.message.c_str());
    }
    lexer_.expect(";");
    kernel_.code[pc] = s.instruction;
    outputs_.push_back(s.outputs);
  }

  [[noreturn]] void blame(std::size_t pc, const char* cause) const {
    fault(ERROR_ILLEGAL_INSTRUCTION, "kernel %s, %s: %s", kernel_.name.c_str(),
          describe_line(kernel_, kernel_.code[pc]).c_str(), cause);
  }

  Kernel& kernel_;
  Lexer lexer_;
  Symbols symbols_;
  Statement statement_;
  std::vector<std::uint16_t> outputs_;
};

}  // namespace

void decode(const Module& module, Entry& entry, bool miscompute) {
  // A copy, so that a failure leaves the entry as it was.
  Entry decoded = entry;
  Decoder(module, decoded, miscompute).decode();
  entry = std::move(decoded);
}

}  // namespace heed::standin
