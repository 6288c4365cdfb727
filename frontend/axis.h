// Axes: the types of a tensor's dimensions. Two axes are equal if they are built alike from the
// same names, whatever their sizes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/source.h"
#include "ir/type.h"

namespace heed::frontend {

struct Axis {
  struct Parts;
  enum class Kind : std::uint8_t { Number, Named, Length, Sum, Product, Quotient };
  Kind kind = Kind::Number;
  std::int64_t size = 1;  // Unless it is a Length.
  std::string name;
  Span origin;                         // Where the name is introduced.
  std::shared_ptr<const Parts> parts;  // Of a Sum, Product or Quotient.
  int length = -1;                     // A Length's position in Graph::lengths.
  // For the axis that `past` makes: the loop index that it runs up to.
  std::optional<ir::IndexId> until;

  bool is_length() const { return kind == Kind::Length; }
  std::string text() const;
  // The Named and Length axes within it, with repeats.
  std::vector<Axis> names() const;
  // The parts of a sum, however it is bracketed.
  std::vector<Axis> summands() const;
};

struct Axis::Parts {
  Axis left;
  Axis right;
  std::string normal_form;  // Kept, since axes are compared far more often than they are built.
};

// `A + A` equals `2 * A`, as they lay their elements out alike; `A * 2` differs.
bool operator==(const Axis& a, const Axis& b);

using Axes = std::vector<Axis>;

Axis number_axis(std::int64_t size);
// A Sum, Product or (exact) Quotient of static axes. Throws a Diagnostic past the limits.
Axis combine(Axis::Kind kind, const Axis& a, const Axis& b);

// "[A, B + C]"
std::string text(const Axes& axes);
// Of the static axes. Throws a Diagnostic past the limits.
ir::Shape shape(const Axes& axes);
// Whether two lists of axes hold the same parts in another order, so that reading one as the other
// would scramble the elements.
bool reordered(const Axes& a, const Axes& b);

}  // namespace heed::frontend
