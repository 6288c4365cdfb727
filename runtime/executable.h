// Runs a compiled program: lays out its arena for a batch, and walks its loops and kernels.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>
#include "ir/compiled.h"
#include "runtime/inputs.h"
#include "runtime/thread_pool.h"
#include "runtime/weight_store.h"
#include "runtime/work.h"

namespace heed::runtime {

struct KernelProfile {
  std::string name;
  std::string where;  // As file:line:column.
  double seconds = 0;
  Work work;
};
using Profile = std::vector<KernelProfile>;

// With all its figures at zero.
std::shared_ptr<Profile> make_profile(const ir::Plan& plan);

// Code, and where to add up the time that each of its kernels takes, if that is wanted.
struct Program {
  Program(std::shared_ptr<const ir::Compiled> code = {}) : code(std::move(code)) {}

  std::shared_ptr<const ir::Compiled> code;
  std::shared_ptr<Profile> profile;
};

// One of a program's ports, which has been looked up.
struct PortHandle {
  ir::Value value = -1;
  auto operator<=>(const PortHandle&) const = default;
};

class Runner;

// One arena for a program. For each batch: `load` it, `run`, and read the outputs. The parameters
// come from a WeightStore, and are packed when they are first needed, and when they have changed.
//
// A program for a GPU is used in the same way. It copies views, and arrays that are bound on the
// host, there and back. Work whose results stay on the device may go on after a call returns, but
// always ends before that of the next begins.
class Executable {
 public:
  Executable(const Program& program, ThreadPool& pool,
             std::shared_ptr<WeightStore> weights = std::make_shared<WeightStore>());
  ~Executable();
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;

  // As it was compiled.
  const ir::Graph& graph() const;
  // From now on.
  void use(std::shared_ptr<WeightStore> weights);

  // An input that nothing reads may not be part of the program. `port` throws InternalError for it.
  std::optional<PortHandle> find(const ir::Port& port) const;
  PortHandle port(const ir::Port& port) const;

  // Inputs and outputs without rows are dense arrays that the caller owns. In a program compiled in
  // place so are those with rows, and an output's padding is not written. A run throws
  // InternalError if one of them has not been bound.
  void bind(PortHandle port, const View& array);
  bool must_bind(PortHandle port) const;
  // The others lie in the arena. `resize` invalidates their views.
  View view(PortHandle port) const;

  // Allocates only if the batch needs more memory than any before it.
  void resize(const BatchShape& batch);
  // Copies each input into the arena or, if it must be bound, binds it: it must then outlive the
  // run. A decoding step's input may be left out, and written step by step.
  void write(const Inputs& inputs);
  void load(const Inputs& inputs) {
    resize(inputs.batch);
    write(inputs);
  }

  // Brings the packed weights up to date, as each run does first anyway.
  void prepare();

  // Throws UserError for an id outside its table. With a stepped index, runs what precedes the
  // steps; with cotangents, all that does not need them. Random draws are those of a batch in
  // which these examples start at `first_example`.
  void run(std::uint64_t key = 0, std::int64_t first_example = 0) {
    start(key, first_example);
    finish();
  }
  // The two halves of `run`, between which a GPU can be given more to do.
  void start(std::uint64_t key = 0, std::int64_t first_example = 0);
  void finish();

  // Takes the cotangents from `inputs`, and runs the rest, once for each `run`.
  void backward(const Inputs& inputs);
  // Whether it is `backward` that writes this output.
  bool is_backward(PortHandle output) const;

  // During `run`, tells the listener of each output as soon as it is whole and no kernel will read
  // it again. The order is the same in every run.
  void on_output(std::function<void(PortHandle)> listener);

  // Runs one position of the stepped index, in order from 0; the index's length bounds the steps.
  // An output holds the latest step alone, at every position of its view.
  void step(std::int64_t position);
  // Between steps, changes how far an index runs in one example, within what `resize` made room
  // for.
  void set_length(ir::IndexId index, std::int64_t example, std::int32_t length);
  // ir::Frame::ancestors, for a program compiled with beams. The caller fills it after `resize`.
  std::span<std::int32_t> ancestors();

  // A GPU sends an output with rows to the host after every run or step, unless it is deferred. Its
  // view is then stale until it is fetched, which costs nothing the second time.
  void defer(PortHandle output);
  void fetch(PortHandle output);

  // Fills the arena with NaN, so that tests catch a read of anything that was not written.
  void poison();

 private:
  std::unique_ptr<Runner> runner_;
};

// Runs a program once, every step of it, and returns its outputs as `interpret` does.
Tensors evaluate(const Program& program, const Inputs& inputs, ThreadPool& pool);
// The same, for an executable that may have run before.
Tensors evaluate(Executable& executable, const Inputs& inputs);

}  // namespace heed::runtime
