// One compiled form of a spec, run in place on arrays that have been checked.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "driver/arguments.h"
#include "runtime/pool.h"

namespace heed::runtime {

// Calls must take turns, but a Pass may be destroyed at any time before its program.
class Program {
  struct Fork : Executable {
    explicit Fork(const Program& program) : Executable(program.original_.fork(program.pool_)) {}
  };

 public:
  // A forward pass, and the arena that holds what its backward pass will read.
  struct Pass {
    Tensors outputs;
    std::unique_ptr<Pool<Fork>::Loan> loan;

    Executable& executable() const { return **loan; }
  };

  // `compiled` is in place.
  Program(frontend::Model model, std::shared_ptr<const ir::Compiled> compiled, ThreadPool& pool);

  const ir::Graph& graph() const { return graph_; }

  // The parameters are packed again unless `version` is that of the last pass.
  Pass forward(const Arguments& arguments, std::optional<std::uint64_t> version, std::uint64_t key,
               const Tensors& destinations);
  // Returns the late outputs, and uses up the pass's arena.
  Tensors backward(Pass& pass, const Arguments& arguments, const Tensors& gradients);

 private:
  void pack(Executable& executable, const Arguments& arguments, bool unchanged);
  Tensor make_output(const ir::Output& output, const Arguments& arguments) const;
  Tensors bind_outputs(Executable& executable, const Arguments& arguments,
                       const Tensors& destinations, bool late) const;

  frontend::Model model_;
  std::shared_ptr<const ir::Compiled> compiled_;
  const ir::Graph& graph_;
  ThreadPool& pool_;
  Executable original_;  // Never run; its forks share the packed parameters.
  Pool<Fork> forks_;
  std::optional<std::vector<const std::byte*>> packed_from_;
  std::optional<std::uint64_t> packed_version_;
};

}  // namespace heed::runtime
