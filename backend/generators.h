// The kernel generators. Each emits the code of one task, and says how many tasks there are.
#pragma once

#include "backend/emitter.h"
#include "ir/compiled.h"

namespace heed::backend {

// Elementwise sweeps, reductions and attention: a task takes some rows through all of the sweeps.
ir::Grid generate_rows(Emitter& emitter);

// A matrix product and its epilogue.
ir::Grid generate_product(Emitter& emitter);

// The right operand of a product, rearranged into panels.
ir::Grid generate_pack(Emitter& emitter);

// For generate_rows: a value that is not pointwise, at one point of its rows. `range` limits its
// first feature axis, and starts at a multiple of `reduction_width`.
void emit_reduction(Emitter& emitter, ir::Value value, const Point& point,
                    const std::optional<Range>& range);
int reduction_width(const Emitter& emitter, ir::Value value);

// For generate_product too: word number `word` of some columns of a matrix, whose words run along
// its rows if it has any, and else along its first axis. Padding gives zeros.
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
