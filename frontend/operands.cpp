// Converts operands, and words type errors.
#include "frontend/operands.h"

#include <algorithm>
#include <cmath>

#include "frontend/limits.h"

namespace heed::frontend {
namespace {

bool is_whole(double number) { return number == std::floor(number); }

Axes names_in(const Axes& axes) {
  Axes all;
  for (const Axis& axis : axes) {
    for (Axis& name : axis.names()) {
      if (std::ranges::find(all, name) == all.end()) all.push_back(std::move(name));
    }
  }
  return all;
}

}  // namespace

Diagnostic unexpected(const Context& context, const Operand& operand, std::string_view what) {
  std::string subject = context.sources.quote(operand.span());
  std::string description = operand.value.describe();
  // Say "this is 3" and "`S` is a length", not "`3` is 3" and "`S` is the length S".
  const auto* axis = operand.value.as<Axis>();
  if (subject == fmt::format("`{}`", description)) subject = "this";
  if (axis != nullptr && operand.expr->is_name(axis->text())) {
    description = axis->is_length() ? "a length" : "an axis";
  }
  return error(operand.span(), "expected {}, but {} is {}", what, subject, description);
}

double as_number(const Context& context, const Operand& operand) {
  if (const auto number = operand.value.number()) return *number;
  throw unexpected(context, operand, "a number that is known at compile time");
}

double as_rate(const Context& context, const Operand& operand, std::string_view what) {
  const double rate = as_number(context, operand);
  if (rate >= 0 && rate <= 1) return rate;
  throw unexpected(context, operand, fmt::format("{} from 0 to 1", what));
}

std::int64_t as_place(const Context& context, const Operand& operand, const Axis& axis) {
  const double place = as_number(context, operand);
  if (is_whole(place) && place >= 0 && place < static_cast<double>(axis.size)) {
    return static_cast<std::int64_t>(place);
  }
  throw unexpected(context, operand, fmt::format("a whole number from 0 to {}", axis.size - 1));
}

Axis as_axis(const Context& context, const Operand& operand) {
  if (const auto* axis = operand.value.as<Axis>()) return *axis;
  const auto* size = operand.value.as<double>();
  if (size == nullptr) throw unexpected(context, operand, "an axis");
  if (!is_whole(*size) || *size < 1 || *size > static_cast<double>(kMaxAxisSize)) {
    throw unexpected(context, operand, "an axis")
        .note(fmt::format("an axis has a whole size, from 1 to {}", kMaxAxisSize));
  }
  return number_axis(static_cast<std::int64_t>(*size));
}

Axis as_static_axis(const Context& context, const Operand& operand) {
  Axis axis = as_axis(context, operand);
  if (!axis.is_length()) return axis;
  throw with_origins(unexpected(context, operand, "an axis of fixed size"), {axis}, {});
}

Tensor as_tensor(Context& context, const Operand& operand) {
  const Value& value = operand.value;
  if (const auto* tensor = value.as<Tensor>()) return *tensor;
  if (const auto* number = value.as<double>()) return scalar(context.space, *number);
  if (const auto* axis = value.as<Axis>()) return extent(context.space, *axis);
  if (const auto* index = value.as<Index>()) return position(context.space, *index);
  throw unexpected(context, operand, "a tensor")
      .help(value.is<Tuple>() ? "unpack it first, as in `a, b = ...`" : "");
}

Tensor as_floats(Context& context, const Operand& operand) {
  Tensor tensor = as_tensor(context, operand);
  if (!tensor.ids) return tensor;
  throw unexpected(context, operand, "floats").help("look ids up in an `Embedding`");
}

Tensor as_vector(Context& context, const Operand& operand) {
  Tensor tensor = as_floats(context, operand);
  if (tensor.dims.size() == 1) return tensor;
  throw unexpected(context, operand, "a tensor with one axis")
      .help(tensor.dims.empty() ? "" : "subscript the others, as in `y[i] = f(x[i])`");
}

Tensor as_ids(Context& context, const Operand& operand, const Axis& axis) {
  if (operand.value.is<double>()) {
    const auto id = static_cast<double>(as_place(context, operand, axis));
    return {.node = context.space.build.constant(id, ir::Element::I32), .ids = axis};
  }
  Tensor tensor = as_tensor(context, operand);
  if (tensor.ids == axis) return tensor;
  throw with_origins(unexpected(context, operand, "an id of " + axis.text()), {axis},
                     all_axes(tensor));
}

Diagnostic with_origins(Diagnostic diagnostic, const Axes& a, const Axes& b) {
  const Axes left = names_in(a);
  const Axes right = names_in(b);
  for (const auto& [mine, theirs] : {std::pair{&left, &right}, {&right, &left}}) {
    for (const Axis& name : *mine) {
      if (!name.origin.known() || std::ranges::find(*theirs, name) != theirs->end()) continue;
      const std::string what = name.until ? " is the steps so far of the length introduced"
                               : name.is_length()
                                   ? " is a length, introduced"
                                   : fmt::format(", of size {}, is declared", name.size);
      diagnostic = diagnostic.note(fmt::format("`{}`{}", name.text(), what), name.origin);
    }
  }
  return diagnostic;
}

Axes all_axes(const Tensor& x) {
  Axes all = x.axes();
  if (x.ids) all.push_back(*x.ids);
  return all;
}

void check_alike(const Context& context, const std::vector<Tensor>& tensors,
                 std::string_view what) {
  const Tensor* first = nullptr;
  for (const Tensor& tensor : tensors) {
    if (tensor.dims.empty()) continue;
    if (first == nullptr) first = &tensor;
    if (tensor.axes() == first->axes()) continue;
    const Diagnostic mismatch =
        error(context.here, "`{}` needs operands with the same axes, but these are {} and {}", what,
              text(first->axes()), text(tensor.axes()));
    throw with_origins(mismatch, first->axes(), tensor.axes())
        .help(tensor.dims.size() == first->dims.size()
                  ? ""
                  : "only scalars broadcast; use an index, as in `y[i] = a[i] + b`");
  }
}

}  // namespace heed::frontend
