// How each operator is spelt in the text form. The printer and the parser both walk `spell`, so
// they cannot disagree.
#pragma once

#include <array>
#include <concepts>
#include <string_view>

#include "ir/graph.h"
#include "ir/schedule.h"

namespace heed::ir::syntax {

// In the order of Op's alternatives. A Map or Reduce is known by its function or kind.
inline constexpr std::array<std::string_view, std::variant_size_v<Op>> kOpNames{
    "input",     "parameter",    "constant", "position", "length", "iota", "random", "",
    "convert",   "broadcast",    "reshape",  "slice",    "concat", "",     "dot",    "argmax",
    "softmax",   "softmax_grad", "gather",   "scatter",  "carry",  "last", "rename", "past",
    "past_grad", "distinct",     "share",    "collect",  "pack"};
inline constexpr std::array<std::string_view, 2> kReduceNames{"sum", "largest"};
inline constexpr std::array<std::string_view, 5> kElementNames{"f32", "bf16", "i32", "i8", "u8"};
inline constexpr std::array<std::string_view, 6> kRegionNames{
    "scan", "reverse_scan", "fused", "product", "attention", "attention_grad"};
inline constexpr std::array<std::string_view, 4> kSpaceNames{"external", "prepared", "arena",
                                                             "scratch"};
inline constexpr std::array<std::string_view, 9> kScheduleNames{
    "rows",          "row_groups", "features", "product", "product_rows",
    "outer_product", "pack",       "scatter",  "distinct"};

// Passes what follows a schedule's name to `form`. A size is left out if it has its usual value.
template <class Form>
void spell_schedule(Schedule& schedule, Form& form) {
  Grid& grid = schedule.grid;
  form.over(grid.rows);
  form.flag("by_example", grid.by_example);
  form.size("block", grid.block, 0);
  form.size("unit", grid.unit, 1);
  form.size("enough", grid.enough, 1);
  form.size("tasks", grid.columns, 1);
  form.size("parts", grid.most_parts, 1);
  form.size("panel", schedule.panel, 1);
  form.size("groups", schedule.groups, 1);
  form.size("height", schedule.height, 1);
  form.size("window", schedule.window, 1);
  form.flag("library", schedule.library);
}

// Passes the attributes that follow the operands to `form`, in order.
template <class Form>
void spell(Op& op, Form& form) {
  const auto along = [&](auto& op) {
    form.index("along", op.index);
    form.flag("reverse", op.reverse);
  };
  std::visit(Overloaded{[&](op::Input& op) {
                          form.text(op.name);
                          form.flag("frozen", op.frozen);
                          form.flag("cotangent", op.cotangent);
                        },
                        [&](op::Parameter& op) {
                          form.text(op.name);
                          form.flag("frozen", op.frozen);
                        },
                        [&](op::Constant& op) { form.number(op.value); },
                        [&](op::Position& op) { form.index("along", op.index); },
                        [&](op::Length& op) { form.index("along", op.index); },
                        [&](op::Random& op) {
                          form.integer("site", op.site);
                          form.flag("shared", op.shared);
                        },
                        [&](op::Broadcast& op) { form.subscripts({&op.from, &op.to}); },
                        [&](op::Slice& op) {
                          form.integer("axis", op.axis);
                          form.integer("from", op.offset);
                        },
                        [&](op::Concat& op) { form.integer("axis", op.axis); },
                        [&](op::Reduce& op) {
                          form.subscripts({&op.from, &op.to});
                          form.over(op.over);
                        },
                        [&](op::Dot& op) {
                          form.subscripts({&op.left, &op.right, &op.to});
                          form.over(op.over);
                        },
                        [&](op::Softmax& op) { form.index("along", op.index); },
                        [&](op::SoftmaxGrad& op) { form.index("along", op.index); },
                        [&](op::Scatter& op) { form.over(op.over); },
                        [&](op::Carry& op) { along(op); },
                        [&](op::Last& op) { along(op); },
                        [&](op::Rename& op) { form.renames(op.pairs); },
                        [&](op::Past& op) { form.index("at", op.prefix); },
                        [&](op::PastGrad& op) { form.index("at", op.prefix); },
                        [&]<std::derived_from<op::Grouped> T>(T& op) {
                          form.index("along", op.position);
                          form.index("as", op.token);
                        },
                        [&](op::Pack& op) { form.integer("axis", op.axis); },
                        []<class T>(T&) {}},
             op);
}

}  // namespace heed::ir::syntax
