// A program's PTX, compiled by the driver and loaded onto a GPU. Its runners keep it alive, and
// wait for their kernels as they free their memory.
#pragma once

#include "ir/launch.h"
#include "runtime/cuda/device.h"
#include "runtime/runner.h"

namespace heed::runtime::cuda {

class LoadedProgram final : public LoadedCode {
 public:
  LoadedProgram(const Device& device, ir::gpu::Program program);
  LoadedProgram(const LoadedProgram&) = delete;
  LoadedProgram& operator=(const LoadedProgram&) = delete;
  ~LoadedProgram() override = default;

  const Device& device() const { return device_; }
  const ir::gpu::Program& program() const { return program_; }
  // Each of the program's launches, with its code.
  const std::map<const ir::gpu::Launch*, Handle>& functions() const { return functions_; }

  std::unique_ptr<Runner> make_runner(const Program& program) const override;

 private:
  const Device& device_;
  ir::gpu::Program program_;
  std::vector<std::shared_ptr<void>> modules_;
  std::map<const ir::gpu::Launch*, Handle> functions_;
};

}  // namespace heed::runtime::cuda
