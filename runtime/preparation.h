// Takes a plan's `prepare` section apart, so that weights can be packed one at a time, and only if
// the store lacks them.
#pragma once

#include <map>
#include <string>
#include <vector>
#include "ir/plan.h"
#include "runtime/weight_store.h"

namespace heed::runtime {

// Kernels that need nothing from any others. Usually they are those that pack one weight.
struct Preparation {
  std::vector<ir::Step> steps;
  std::vector<ir::Value> parameters;
  std::vector<ir::Value> kept;       // What they write that the plan's other kernels read.
  std::vector<ir::Value> temporary;  // The rest of what they write.
  std::int64_t bytes = 0;            // Of the parameters, in F32.
};

// The largest come first: what each needs for a while is then held when least else is.
std::vector<Preparation> split_preparations(const ir::Plan& plan);

// For each value, whether a kernel outside the `prepare` section reads it.
std::vector<bool> read_in_every_run(const ir::Plan& plan);

// The store's form for each prepared buffer. Two plans get the same one if they compute the value
// in the same way, and their `place`, which names a device, is the same.
std::map<ir::Value, WeightStore::Form*> find_forms(const ir::Plan& plan, WeightStore& store,
                                                   const std::string& place);

}  // namespace heed::runtime
