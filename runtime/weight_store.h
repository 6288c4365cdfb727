// A model's parameters, and the forms that programs compute from them, such as packed or rounded
// matrices. Each form is held once, however many programs read it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include "runtime/tensor.h"

namespace heed::runtime {

// Any number of programs may run on a store at once, but `replace` must wait until none does.
class WeightStore {
 public:
  // They may have any type and layout, and lie in a file or on a device.
  explicit WeightStore(const Tensors& parameters = {}) { replace(parameters); }

  // These parameters have new values, in new tensors or in the old ones. The forms that depend on
  // them are computed again when a program next runs.
  void replace(const Tensors& parameters);

  const Tensors& parameters() const { return parameters_; }
  // Grows with each `replace`.
  std::uint64_t version() const { return version_; }

  // The rest is for the executor, which holds the mutex meanwhile.
  std::mutex& mutex() { return mutex_; }

  struct Form {
    std::shared_ptr<std::byte> memory;  // Null until a program computes it.
    std::uint64_t version = 0;          // That of the store when it did.
    std::set<std::string> parameters;   // That it is computed from.
  };
  // The key says how the form is computed, and from what. Its address never changes, so it can
  // stand for the form in another's key.
  Form& form(const std::string& key) { return forms_[key]; }

  // Whether it has been computed since its parameters last changed.
  bool is_fresh(const Form& form) const;

  // Throws InternalError unless there is such a parameter, of that shape.
  const Tensor& stored(const std::string& name, const ir::Shape& shape) const;
  // The same in dense F32, for kernels that read it in every run.
  const Tensor& plain(const std::string& name, const ir::Shape& shape);

 private:
  Tensors parameters_;
  Tensors plain_;
  std::map<std::string, std::uint64_t> changed_at_;  // The version, for each parameter.
  std::map<std::string, Form> forms_;
  std::uint64_t version_ = 0;
  std::mutex mutex_;
};

}  // namespace heed::runtime
