// Parses the top level of a module.
#include "tests/standin/ptx/module.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tests/standin/machine/fault.h"

namespace heed::standin {
namespace {

// That of CUDA 13.0, which the stand-in says that it is.
constexpr int kLatestVersion = 90;

Extent parse_extent(Lexer& lexer) {
  Extent extent = {1, 1, 1};
  int axis = 0;
  do {
    extent[axis++] = lexer.number();
  } while (axis < 3 && lexer.accept(","));
  return extent;
}

int leading_number(std::string_view digits) {
  return static_cast<int>(std::strtol(std::string(digits).c_str(), nullptr, 10));
}

}  // namespace

Type type_named(std::string_view name) {
  using enum Type::Kind;
  if (name == "pred") return {Predicate, 4};
  if (name == "bf16") return {BFloat, 2};
  if (name == "bf16x2") return {BFloat, 4};
  if (name.size() < 2) return {};
  const std::string_view bits = name.substr(1);
  const int size = bits == "32" ? 4 : bits == "64" ? 8 : bits == "16" ? 2 : bits == "8" ? 1 : 0;
  const std::size_t kind = std::string_view("busf").find(name[0]);
  if (size == 0 || kind == std::string_view::npos) return {};
  return {std::array{Bits, Unsigned, Signed, Float}[kind], size};
}

Variable parse_variable(Lexer& lexer, Space space) {
  Variable variable{.space = space};
  bool pointer = false;
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next();
    pointer |= word.starts_with(".ptr");
    if (word.ends_with(".align")) {
      // After .ptr, it describes what is pointed to.
      const std::uint64_t alignment = lexer.number();
      if (!pointer) variable.alignment = alignment;
    } else if (const Type type = type_named(word.substr(1)); type.size != 0) {
      variable.size = variable.element_size = type.size;
    } else if (!pointer) {
      lexer.fail("a type");
    }
  }
  if (variable.size == 0) lexer.fail("a type");
  variable.alignment = std::max(variable.alignment, variable.size);
  variable.name = lexer.next();
  while (lexer.accept("[")) {
    variable.size *= lexer.peek() == "]" ? 0 : lexer.number();
    lexer.expect("]");
  }
  return variable;
}

Module::Module(std::string source, int arch, Memory& memory) : source_(std::move(source)) {
  Lexer lexer(source_, 1);
  parse_header(lexer, arch);
  while (!lexer.peek().empty()) {
    if (lexer.accept(".visible") || lexer.accept(".weak") || lexer.accept(".extern")) continue;
    if (lexer.accept(".entry")) {
      parse_entry(lexer);
    } else if (lexer.accept(".global")) {
      define(lexer, Space::Global, memory);
    } else if (lexer.accept(".const")) {
      define(lexer, Space::Const, memory);
    } else if (lexer.accept(".shared")) {
      define(lexer, Space::Shared, memory);
    } else if (lexer.accept(".func")) {
      // A call is an unknown instruction, so nothing can reach a function.
      while (lexer.peek() != "{" && lexer.peek() != ";" && !lexer.peek().empty()) lexer.next();
      if (!lexer.accept(";")) lexer.braces();
    } else {
      lexer.fail("a kernel or a variable");
    }
  }
}

void Module::parse_header(Lexer& lexer, int arch) {
  lexer.expect(".version");
  const std::string_view number = lexer.next();
  const int version = version_ =
      10 * leading_number(number) + leading_number(number.substr(number.find('.') + 1));
  if (version > kLatestVersion) {
    refuse(ERROR_UNSUPPORTED_PTX_VERSION, "PTX version %d.%d is newer than the driver",
           version / 10, version % 10);
  }
  lexer.expect(".target");
  if (!lexer.peek().starts_with("sm_")) lexer.fail("an architecture");
  const std::string name(lexer.next());
  target = leading_number(name.substr(3));
  if (target > arch || (name.ends_with('a') && target != arch)) {
    refuse(ERROR_INVALID_PTX, "PTX for %s cannot run on sm_%d", name.c_str(), arch);
  }
  if (version < (target >= 89 ? 78 : target >= 80 ? 70 : 0)) {
    refuse(ERROR_INVALID_PTX, "PTX version %d.%d does not support %s", version / 10, version % 10,
           name.c_str());
  }
  lexer.expect(".address_size");
  lexer.expect("64");
}

void Module::parse_entry(Lexer& lexer) {
  const std::string_view name = lexer.peek();
  if (entries.contains(name)) lexer.fail("a new name");
  Entry& entry = entries[lexer.next()];
  Kernel& kernel = entry.kernel;
  kernel.name = name;
  if (lexer.accept("(")) {
    while (lexer.accept(".param")) {
      Variable parameter = parse_variable(lexer, Space::Param);
      parameter.address = kernel.parameter_bytes + -kernel.parameter_bytes % parameter.alignment;
      kernel.parameter_bytes = parameter.address + parameter.size;
      kernel.parameters.push_back({static_cast<std::uint32_t>(parameter.address),
                                   static_cast<std::uint32_t>(parameter.size)});
      entry.parameters.push_back(parameter);
      lexer.accept(",");
    }
    lexer.expect(")");
  }
  if (kernel.parameter_bytes > (version_ >= 81 ? 32764 : 4352)) {
    refuse(ERROR_INVALID_PTX, "kernel %s has %u bytes of parameters, which is too many",
           kernel.name.c_str(), kernel.parameter_bytes);
  }
  while (lexer.peek() != "{") {
    if (lexer.accept(".maxntid")) {
      kernel.max_threads = volume(parse_extent(lexer));
    } else if (lexer.accept(".reqntid")) {
      kernel.required_threads = parse_extent(lexer);
    } else if (lexer.accept(".minnctapersm") || lexer.accept(".maxnreg")) {
      lexer.number();
    } else {
      lexer.fail("a kernel's body");
    }
  }
  entry.line = lexer.line();
  entry.body = lexer.braces();
}

void Module::define(Lexer& lexer, Space space, Memory& memory) {
  Variable variable = parse_variable(lexer, space);
  if (space != Space::Shared) {
    Region& region = memory.allocate(
        space == Space::Const ? Region::Kind::Constant : Region::Kind::Device, variable.size);
    regions_.emplace_back(&region, Release{&memory});
    variable.address = region.base;
    // What has no initialiser is zero.
    std::memset(region.written, 1, region.size);
    if (lexer.accept("=")) {
      const bool list = lexer.accept("{");
      std::size_t offset = 0;
      do {
        if (offset >= region.size) lexer.fail("the end of the initialiser");
        const std::uint64_t value = lexer.number();
        std::memcpy(region.bytes + offset, &value, variable.element_size);
        offset += variable.element_size;
      } while (lexer.accept(","));
      if (list) lexer.expect("}");
    }
  }
  lexer.expect(";");
  variables[variable.name] = variable;
}

}  // namespace heed::standin
