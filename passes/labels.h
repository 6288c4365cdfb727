// Set operations on the labels of contractions. Each keeps the order of its first argument.
#pragma once

#include "ir/ops.h"

namespace heed::passes {

inline bool has_label(const ir::Labels& labels, char label) {
  return labels.find(label) != ir::Labels::npos;
}

inline ir::Labels common(ir::Labels labels, const ir::Labels& others) {
  std::erase_if(labels, [&](char label) { return !has_label(others, label); });
  return labels;
}

inline ir::Labels without(ir::Labels labels, const ir::Labels& others) {
  std::erase_if(labels, [&](char label) { return has_label(others, label); });
  return labels;
}

// `labels`, which come from `from`, as `to` spells them.
inline ir::Labels relabel(ir::Labels labels, const ir::Labels& from, const ir::Labels& to) {
  for (char& label : labels) label = to[from.find(label)];
  return labels;
}

// The sizes of `labels`, in a value whose axes are `all`.
inline ir::Shape sizes_of(const ir::Labels& labels, const ir::Labels& all, const ir::Shape& shape) {
  ir::Shape sizes;
  for (const char label : labels) sizes.push_back(shape[all.find(label)]);
  return sizes;
}

}  // namespace heed::passes
