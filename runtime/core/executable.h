// Runs a compiled program: lays out its arena for a batch, and walks its loops and kernels.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/feed.h"
#include "runtime/core/team.h"
#include "runtime/core/work.h"

namespace heed::ir {
struct Compiled;
}

namespace heed::runtime {

// An input or output that has rows. Its elements are float, or std::int32_t for ids.
struct View {
  std::byte* data = nullptr;
  std::vector<std::int64_t> strides;  // In bytes: the batch, then the other rows, ascending.

  // The features of one row: at<T>({example, position}).
  template <class T>
  T* at(std::initializer_list<std::int64_t> coordinates) const {
    std::byte* row = data;
    auto stride = strides.begin();
    for (const std::int64_t coordinate : coordinates) row += coordinate * *stride++;
    return reinterpret_cast<T*>(row);
  }
};

struct KernelProfile {
  std::string name;
  std::string where;  // As file:line:column.
  double seconds = 0;
  Work work;
};

// Use: bind once; prepare whenever parameters change; then for each batch resize, fill the inputs,
// run, and read the outputs. The padding of inputs need not be filled.
class Executable {
 public:
  Executable(std::shared_ptr<const ir::Compiled> compiled, Team& team);
  ~Executable();
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;

  // Parameters, and inputs and outputs without rows, are dense arrays that the caller owns. Names
  // that the program lacks are ignored.
  void bind(const std::string& name, void* data);
  // Computes what depends on parameters alone, such as packed weights.
  void prepare();

  // Allocates only if the batch needs more memory than any before it. Invalidates views.
  void resize(const BatchShape& batch);
  // An input that nothing reads is not part of the program.
  bool has(const std::string& name) const;
  View view(const std::string& name) const;

  // Throws UserError for an id outside its table. With a stepped index, runs what precedes the
  // steps.
  void run(std::uint64_t key = 0);
  // Runs one position of the stepped index, in order from 0; the index's length bounds the steps.
  // An output holds the latest step alone, at every position of its view.
  void step(std::int64_t position);
  // After step(position) of a program compiled with beams: each beam takes over the state of beam
  // parents[example * width + beam] of the same example.
  void reorder(std::int64_t position, std::span<const std::int32_t> parents);
  // The next steps need only the first `beams` of the example's beams, and at least one.
  void use_beams(std::int64_t example, std::int32_t beams);
  // The example needs no steps after `position`.
  void retire(std::int64_t example, std::int64_t position);

  // Fills the arena with NaN, so that tests catch a read of anything that was not written.
  void poison();
  // Starts to time each kernel. The figures go on growing as the program runs, and outlive it.
  std::shared_ptr<const std::vector<KernelProfile>> start_profile();

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Runs a program once, every step of it, and returns its outputs.
Arrays evaluate(const std::shared_ptr<const ir::Compiled>& compiled, const Feed& feed, Team& team);

}  // namespace heed::runtime
