// Builds, prints and compares axes.
#include "frontend/axis.h"

#include <algorithm>

#include "frontend/diagnostics.h"
#include "frontend/limits.h"

namespace heed::frontend {
namespace {

using Kind = Axis::Kind;
using Words = std::vector<std::string>;

// An axis in normal form is a list of terms, in which no two neighbours have the same factors.
struct Term {
  std::int64_t count = 1;
  Words factors;
  bool operator==(const Term&) const = default;
};
using Terms = std::vector<Term>;

Words words(const Term& term) {
  Words all = term.factors;
  if (term.count != 1) all.insert(all.begin(), std::to_string(term.count));
  return all;
}

std::string spell(const Terms& terms) {
  Words parts;
  for (const Term& term : terms) parts.push_back(join(words(term), "*"));
  return "(" + join(parts, "+") + ")";
}

Terms multiply(const Terms& left, const Terms& right) {
  if (left == Terms{{}}) return right;
  if (right == Terms{{}}) return left;
  const auto whole = [](const Terms& terms) {
    return terms.size() == 1 ? terms[0] : Term{1, {spell(terms)}};
  };
  Term product = whole(left);
  const Term inner = whole(right);
  if (product.factors.empty()) return {{product.count * inner.count, inner.factors}};
  for (std::string& word : words(inner)) product.factors.push_back(std::move(word));
  return {product};
}

Terms normal_form(const Axis& axis) {
  if (axis.kind == Kind::Number) return {{axis.size, {}}};
  if (!axis.parts) return {{1, {axis.name}}};
  Terms left = normal_form(axis.parts->left);
  const Terms right = normal_form(axis.parts->right);
  if (axis.kind == Kind::Product) return multiply(left, right);
  if (axis.kind == Kind::Quotient) return {{1, {spell(left) + "/" + spell(right)}}};
  for (const Term& term : right) {
    if (left.back().factors == term.factors) {
      left.back().count += term.count;
    } else {
      left.push_back(term);
    }
  }
  return left;
}

// The parts that the elements are laid out by, in order.
Words layout(const Axes& axes) {
  Words all;
  for (const Axis& axis : axes) {
    for (const Term& term : normal_form(axis)) {
      for (std::string& word : words(term)) all.push_back(std::move(word));
    }
  }
  return all;
}

int count_parts(const Axis& axis) {
  return !axis.parts ? 1 : count_parts(axis.parts->left) + count_parts(axis.parts->right);
}

}  // namespace

std::string Axis::text() const {
  if (kind == Kind::Number) return std::to_string(size);
  if (!parts) return until ? "past " + name : name;
  if (kind == Kind::Sum) return parts->left.text() + " + " + parts->right.text();
  const auto bracketed = [](const Axis& part, bool needed) {
    return needed ? "(" + part.text() + ")" : part.text();
  };
  const bool associates = kind == Kind::Product && parts->right.kind == Kind::Product;
  return bracketed(parts->left, parts->left.kind == Kind::Sum) +
         (kind == Kind::Product ? " * " : " / ") +
         bracketed(parts->right, parts->right.parts && !associates);
}

Axes Axis::names() const {
  if (!parts) return kind == Kind::Number ? Axes{} : Axes{*this};
  Axes all = parts->left.names();
  for (Axis& name : parts->right.names()) all.push_back(std::move(name));
  return all;
}

Axes Axis::summands() const {
  if (kind != Kind::Sum) return {*this};
  Axes all = parts->left.summands();
  for (Axis& part : parts->right.summands()) all.push_back(std::move(part));
  return all;
}

bool operator==(const Axis& a, const Axis& b) {
  if (a.parts && b.parts) return a.parts->normal_form == b.parts->normal_form;
  if (a.parts || b.parts) return normal_form(a) == normal_form(b);
  return a.name == b.name && a.until == b.until && (a.kind != Kind::Number || a.size == b.size);
}

Axis number_axis(std::int64_t size) { return {.size = size}; }

Axis combine(Kind kind, const Axis& a, const Axis& b) {
  const std::int64_t size = kind == Kind::Sum       ? a.size + b.size
                            : kind == Kind::Product ? a.size * b.size
                                                    : a.size / b.size;
  const auto parts = std::make_shared<Axis::Parts>(Axis::Parts{a, b});
  Axis axis{.kind = kind, .size = size, .parts = parts};
  if (size > kMaxAxisSize) {
    throw error({}, "`{}` is {}, but an axis is at most {}", axis.text(), size, kMaxAxisSize);
  }
  if (a.kind == Kind::Number && b.kind == Kind::Number) return number_axis(size);
  if (count_parts(axis) > kMaxAxisParts) {
    throw error({}, "this axis has more than {} parts", kMaxAxisParts);
  }
  parts->normal_form = spell(normal_form(axis));
  return axis;
}

std::string text(const Axes& axes) {
  Words parts;
  for (const Axis& axis : axes) parts.push_back(axis.text());
  return "[" + join(parts) + "]";
}

ir::Shape shape(const Axes& axes) {
  if (axes.size() > kMaxRank) throw error({}, "a value has at most {} axes", kMaxRank);
  ir::Shape sizes;
  std::int64_t count = 1;
  for (const Axis& axis : axes) {
    if (axis.is_length()) continue;
    sizes.push_back(axis.size);
    count *= axis.size;
    if (count > kMaxElements) {
      throw error({}, "{} has more than {} elements", text(axes), kMaxElements);
    }
  }
  return sizes;
}

bool reordered(const Axes& a, const Axes& b) {
  const Words first = layout(a);
  const Words second = layout(b);
  return first != second && std::ranges::is_permutation(first, second);
}

}  // namespace heed::frontend
