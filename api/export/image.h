// All that an exported library knows of its model, apart from the kernels' code. The build that
// writes an image also supplies the code that reads it, so the format has no versions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/compiled.h"
#include "toolkit/data/codec.h"

namespace heed::exported {

struct Program {
  std::string graph;  // The decoding graph's text.
  std::string plan;
  // For warnings. A plan's text has neither.
  std::vector<std::string> files;
  std::vector<ir::Location> locations;
  std::int64_t work_bytes = 0;
  std::int64_t first_kernel = 0;  // In the library's table of kernels.
};

// The code for one kind of processor.
struct Variant {
  std::string cpu;
  std::vector<std::string> instructions;
  // The usual one; and then, if the model has an alignment, one that watches it.
  std::vector<Program> programs;
};

struct Vocabulary {
  std::string name;
  text::Unit unit{};
  text::Spaces spaces{};
  std::string saved;
};

struct Parameter {
  std::string name;
  ir::Shape shape;
  std::string_view floats;
};

struct Image {
  frontend::Task task{};
  toolkit::Fields fields;
  std::int64_t max_length = 0;
  toolkit::TargetLengths target_lengths;
  std::vector<Vocabulary> vocabularies;
  std::vector<Variant> variants;  // The most preferred first.
  std::vector<Parameter> parameters;
};

// Parameters start at multiples of this from the image's start, so that kernels read them in place.
inline constexpr std::int64_t kAlignment = 64;

// The heading is there for other programs to find.
std::string write_image(Image image, std::string_view heading);
Image read_image(const char* bytes);

}  // namespace heed::exported
