// Runs a compiled program: lays out its arena for a batch, and walks its loops and kernels.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/inputs.h"
#include "runtime/thread_pool.h"
#include "runtime/work.h"

namespace heed::ir {
struct Compiled;
}

namespace heed::runtime {

// An input or output that has rows. Its elements are float, or std::int32_t for ids.
struct View {
  std::byte* data = nullptr;
  std::vector<std::int64_t> strides;  // In bytes: the batch, then the other rows, ascending.
  bool on_device = false;             // In the memory of the GPU that runs the program.

  // The features of one row: at<T>({example, position}).
  template <class T>
  T* at(std::initializer_list<std::int64_t> coordinates) const {
    std::byte* row = data;
    auto stride = strides.begin();
    for (const std::int64_t coordinate : coordinates) row += coordinate * *stride++;
    return reinterpret_cast<T*>(row);
  }
};

// The bytes about its first element that an array takes up. Strides may be negative.
struct Reach {
  std::int64_t low = 0;
  std::int64_t high = 0;  // To begin with, those of one element or row.

  void extend(std::int64_t count, std::int64_t stride) {
    (stride < 0 ? low : high) += (count - 1) * stride;
  }
  std::int64_t bytes() const { return high - low; }
};

// A user's input or parameter may have the name of an output, such as `loss`.
enum class Side : std::uint8_t { Input, Output };

struct KernelProfile {
  std::string name;
  std::string where;  // As file:line:column.
  double seconds = 0;
  Work work;
};

class Runner;

// Use: bind once; prepare whenever parameters change; then for each batch resize, fill the inputs,
// run, and read the outputs. The padding of inputs need not be filled.
//
// A program for a GPU is used in the same way. It copies views, and arrays that are bound on the
// host, there and back. Work whose results stay on the device may go on after a call returns, but
// always ends before that of the next begins.
class Executable {
 public:
  Executable(const std::shared_ptr<const ir::Compiled>& compiled, ThreadPool& pool);
  ~Executable();
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;

  // The same program with an arena of its own, to run on `pool`. It starts with this one's
  // bindings. The two share what `prepare` computes, and may run at the same time if neither
  // prepares.
  Executable fork(ThreadPool& pool) const;

  // Parameters, and inputs and outputs without rows, are dense arrays that the caller owns. In a
  // program compiled in place so are those with rows, and an output's padding is not written. Names
  // that the program lacks are ignored.
  void bind(Side side, const std::string& name, void* data) {
    bind(side, name, View{static_cast<std::byte*>(data)});
  }
  void bind(Side side, const std::string& name, const View& array);
  // Computes what depends on parameters alone, such as packed weights.
  void prepare();

  // Allocates only if the batch needs more memory than any before it. Invalidates views.
  void resize(const BatchShape& batch);
  // An input that nothing reads is not part of the program.
  bool has(Side side, const std::string& name) const;
  View view(Side side, const std::string& name) const;

  // Throws UserError for an id outside its table. With a stepped index, runs what precedes the
  // steps; with late inputs, all that does not need them. Random draws are those of a batch in
  // which these examples start at `first_example`.
  void run(std::uint64_t key = 0, std::int64_t first_example = 0) {
    start(key, first_example);
    finish();
  }
  // The two halves of `run`, between which a GPU can be given more to do.
  void start(std::uint64_t key = 0, std::int64_t first_example = 0);
  void finish();
  // Runs the rest, once for each `run`, when the late inputs are there.
  void resume();
  // Whether it is `resume` that writes this output.
  bool is_late(const std::string& output) const;
  // During `run`, tells the listener of each output as soon as it is whole and no kernel will read
  // it again. The order is the same in every run.
  void on_output(std::function<void(const std::string& name)> listener);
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

  // A GPU sends an output with rows to the host after every run or step, unless it is deferred. Its
  // view is then stale until it is fetched, which costs nothing the second time.
  void defer(const std::string& output);
  void fetch(const std::string& output);

  // Fills the arena with NaN, so that tests catch a read of anything that was not written.
  void poison();
  // Starts to time each kernel. The figures go on growing as the program runs, and outlive it.
  std::shared_ptr<const std::vector<KernelProfile>> start_profile();

 private:
  explicit Executable(std::unique_ptr<Runner> runner);
  std::unique_ptr<Runner> runner_;
};

// Runs a program once, every step of it, and returns its outputs.
Arrays evaluate(const std::shared_ptr<const ir::Compiled>& compiled, const Feed& feed,
                ThreadPool& pool);
// The same, for `compiled`'s executable, which may have run before.
Arrays evaluate(const ir::Compiled& compiled, Executable& executable, const Feed& feed);

}  // namespace heed::runtime
