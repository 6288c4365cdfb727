// How much arithmetic and memory traffic a kernel stands for, to set beside its time.
#pragma once

#include "ir/plan.h"
#include "runtime/inputs.h"

namespace heed::runtime {

struct Work {
  double operations = 0;  // An elementwise function counts as one, a multiply-add as two.
  double bytes = 0;       // Of the buffers read and written, each once a launch, and not scratch.
};

// Over all the steps of one run on this batch, padding left out.
Work kernel_work(const ir::Plan& plan, const ir::Kernel& kernel, const BatchShape& batch);

// Where the kernel's costliest node comes from.
ir::Location kernel_location(const ir::Plan& plan, const ir::Kernel& kernel);

}  // namespace heed::runtime
