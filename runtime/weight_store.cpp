#include "runtime/weight_store.h"

#include <fmt/core.h>
#include <algorithm>

namespace heed::runtime {

void WeightStore::replace(const Tensors& parameters) {
  ++version_;
  for (const auto& [name, tensor] : parameters) {
    parameters_[name] = tensor;
    changed_at_[name] = version_;
    plain_.erase(name);
  }
}

bool WeightStore::is_fresh(const Form& form) const {
  return form.version > 0 && std::ranges::all_of(form.parameters, [&](const std::string& name) {
           return changed_at_.at(name) <= form.version;
         });
}

const Tensor& WeightStore::stored(const std::string& name, const ir::Shape& shape) const {
  const auto found = parameters_.find(name);
  if (found == parameters_.end() || found->second.shape != shape)
    throw InternalError(fmt::format("the weights lack `{}`, of shape {}", name, describe(shape)));
  return found->second;
}

const Tensor& WeightStore::plain(const std::string& name, const ir::Shape& shape) {
  // Linux may map two megabytes of a file for each byte that is read, so scattered biases would
  // bring all the matrices between them into memory. Only large tables stay in their file.
  constexpr std::int64_t kLeastInFile = 2 << 20;
  if (const auto known = plain_.find(name); known != plain_.end()) return known->second;
  const Tensor& tensor = stored(name, shape);
  const bool small = tensor.file != nullptr && tensor.bytes() < kLeastInFile;
  return plain_[name] =
             small ? clone(tensor, DType::F32) : conform(tensor, DType::F32, shape.size());
}

}  // namespace heed::runtime
