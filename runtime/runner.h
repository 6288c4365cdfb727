// What running a plan takes on any device: its ports, the caller's arrays, the batch's shape and
// the weights. Executable says what each call means.
#pragma once

#include <map>
#include <set>
#include "runtime/executable.h"

namespace heed::runtime {

class Runner {
 public:
  explicit Runner(const Program& program);
  virtual ~Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  const ir::Graph& graph() const { return graph_; }
  void use(std::shared_ptr<WeightStore> weights);
  std::optional<PortHandle> find(const ir::Port& port) const;
  bool must_bind(ir::Value value) const {
    return plan_.buffers.at(value).space == ir::Buffer::Space::External;
  }
  void bind(ir::Value value, const View& array);
  View view(ir::Value value) const;
  void resize(const BatchShape& batch);
  // Either the cotangents, or the other inputs.
  void write(const Inputs& inputs, bool cotangents);
  void prepare();
  void start(std::uint64_t key, std::int64_t first_example);
  void backward();
  // Waits until the host can read what has been computed for it.
  virtual void finish() {}
  bool is_backward(ir::Value output) const { return backward_outputs_.contains(output); }
  void on_output(std::function<void(PortHandle)> listener) { listener_ = std::move(listener); }
  void step(std::int64_t position);
  void set_length(ir::IndexId index, std::int64_t example, std::int32_t length);
  std::span<std::int32_t> ancestors() { return ancestors_; }
  virtual void defer(ir::Value /*output*/) {}
  virtual void fetch(ir::Value /*output*/) {}
  virtual void poison() = 0;

 protected:
  enum class Section : std::uint8_t { Prepare, Forward, Backward, Step };

  // How many positions to leave room for, along a length.
  virtual std::int64_t capacity(std::int64_t longest) const { return longest; }
  // For the frame's extents.
  virtual void lay_out() = 0;
  virtual void lengths_changed() {}
  // Where the host finds a value of the arena.
  virtual std::byte* host_address(ir::Value value) const = 0;
  // Binds the parameters, and computes each form that is out of date, with the store's mutex held.
  // `new_store` is true the first time for each store.
  virtual void follow_weights(bool new_store) = 0;
  virtual void execute(Section section) = 0;

  std::span<const ir::Step> steps_of(Section section) const;
  bool is_stepped(const ir::Step& step) const {
    return !step.body.empty() && step.index == graph_.stepped;
  }
  const std::string& name_of(ir::Value parameter) const {
    return graph_[parameter].as<ir::op::Parameter>()->name;
  }
  // Tells the listener of the outputs that this one of the plan's steps finishes.
  void announce(std::size_t step) const;
  // Throws if the word holds a fault, and clears it.
  void check(std::int64_t& fault) const;
  void count_work(std::span<const ir::Step> steps, const BatchShape& batch, double sign = 1);

  std::shared_ptr<const ir::Compiled> compiled_;
  const ir::Plan& plan_;
  const ir::Graph& graph_;
  std::shared_ptr<Profile> profile_;
  std::shared_ptr<WeightStore> weights_;
  std::vector<ir::Value> parameters_;
  std::set<const MappedFile*> files_;  // Those that kernels read in every run.
  std::set<ir::Value> backward_outputs_;
  BatchShape batch_;
  std::vector<View> bound_;  // By value: the caller's arrays, and the parameters.
  std::vector<std::int32_t> ancestors_;
  ir::Frame frame_;

 private:
  void survey_steps();
  std::int64_t stride(const ir::Buffer& buffer, ir::IndexId index) const;
  void copy_in(ir::Value input, const Tensor& tensor);
  void run(Section section);
  void count_step(std::int64_t position);

  std::map<ir::Port, ir::Value> ports_;
  std::vector<ir::Value> inputs_;
  std::map<ir::Value, Tensor> converted_;         // The bound inputs that had to be copied first.
  std::uint64_t prepared_version_ = 0;            // Of the store; 0 for none.
  std::size_t first_backward_ = 0;                // Of the plan's steps.
  std::vector<std::vector<ir::Value>> finished_;  // The outputs, by the last step to touch them.
  std::function<void(PortHandle)> listener_;
};

std::unique_ptr<Runner> make_host_runner(const Program& program, ThreadPool& pool);

// What every ir::DeviceCode is. The device's own library thus brings its runner, and an exported
// model links neither.
struct LoadedCode : ir::DeviceCode {
  virtual std::unique_ptr<Runner> make_runner(const Program& program) const = 0;
};

}  // namespace heed::runtime
