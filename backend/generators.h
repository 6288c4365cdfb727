// The kernel generators. There is one for each kind of schedule, and it emits the code of one task.
#pragma once

#include "backend/emitter.h"
#include "ir/compiled.h"

namespace heed::backend {

// Elementwise loop nests, reductions and attention: a task takes some rows through all of the loop
// nests.
void generate_rows(Emitter& emitter);
void generate_row_groups(Emitter& emitter);
void generate_features(Emitter& emitter);

// One of those loop nests, at one point of the kernel's rows. `range` limits its first feature
// axis.
void emit_nest(Emitter& emitter, const ir::LoopNest& nest, const Point& point,
               const std::optional<Range>& range = {});

// A matrix product and its epilogue.
void generate_product(Emitter& emitter);
void generate_outer_product(Emitter& emitter);

// The right operand of a product, rearranged into panels.
void generate_pack(Emitter& emitter);

// For generate_rows: a value that is not pointwise, at one point of its rows. `range` limits its
// first feature axis, and starts at a multiple of `reduction_width`.
void emit_reduction(Emitter& emitter, ir::Value value, const Point& point,
                    const std::optional<Range>& range);
int reduction_width(const Emitter& emitter, ir::Value value);

// For generate_product too: word number `word` of some columns of a matrix. Words run along the
// grid's points if it has rows, and else along its first axis. The last is filled with zeros.
class WordReader {
 public:
  WordReader(Emitter& emitter, ir::Value matrix, ir::Element element, Int word);
  Lanes read(Int first_column, int count) const;

 private:
  struct Source {
    Access access;
    Int real;
  };
  Emitter& emitter_;
  ir::Value matrix_;
  ir::Element element_;
  std::vector<Source> sources_;
};

}  // namespace heed::backend
