// A list of launches as a CUDA graph, in which each waits only for those whose memory it touches.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/cuda/device.h"

namespace heed::runtime::cuda {

struct Touch {
  Address begin = 0;
  Address end = 0;
  bool writes = false;
};

struct Operation {
  std::function<void(Handle stream)> issue;
  std::vector<Touch> touches;
  std::vector<int> kernels;  // Of the plan, for a profile.
};

// For each operation, the earlier ones that it must wait for, less those that others imply.
std::vector<std::vector<int>> find_dependencies(std::span<const Operation> operations);

class Recording {
 public:
  Recording(const Device& device, std::span<const Operation> operations);

  void replay() const;

 private:
  const Device* device_;
  std::shared_ptr<void> graph_;
};

}  // namespace heed::runtime::cuda
