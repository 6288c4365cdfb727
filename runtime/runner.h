// What running a plan takes on any device: its names, the caller's arrays, the batch's shape and
// the beams' ancestry. Executable says what each call means.
#pragma once

#include <map>
#include <set>

#include "ir/compiled.h"
#include "runtime/executable.h"

namespace heed::runtime {

class Runner {
 public:
  explicit Runner(std::shared_ptr<const ir::Compiled> compiled);
  virtual ~Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  std::unique_ptr<Runner> fork(ThreadPool& pool) const;
  void bind(Side side, const std::string& name, const View& array);
  void prepare();
  void resize(const BatchShape& batch);
  bool has(Side side, const std::string& name) const { return named(side).contains(name); }
  View view(Side side, const std::string& name) const;
  void start(std::uint64_t key, std::int64_t first_example);
  void resume() { execute(Section::Late); }
  // Waits until the host can read what has been computed for it.
  virtual void finish() {}
  bool is_late(const std::string& output) const {
    return late_outputs_.contains(outputs_.at(output));
  }
  void on_output(std::function<void(const std::string&)> listener) {
    listener_ = std::move(listener);
  }
  void step(std::int64_t position);
  void reorder(std::int64_t position, std::span<const std::int32_t> parents);
  void use_beams(std::int64_t example, std::int32_t beams);
  void retire(std::int64_t example, std::int64_t position);
  ir::Value output(const std::string& name) const { return outputs_.at(name); }
  virtual void defer(ir::Value /*output*/) {}
  virtual void fetch(ir::Value /*output*/) {}
  virtual void poison() = 0;
  std::shared_ptr<const std::vector<KernelProfile>> start_profile();

 protected:
  enum class Section : std::uint8_t { Prepare, Early, Late, Step };

  // One with no bindings, which shares what `prepare` computes.
  virtual std::unique_ptr<Runner> sibling(ThreadPool& pool) const = 0;
  // How many positions to leave room for, along a length.
  virtual std::int64_t capacity(std::int64_t longest) const { return longest; }
  // For the frame's extents.
  virtual void lay_out() = 0;
  virtual void lengths_changed() {}
  // Where the host finds a value of the arena.
  virtual std::byte* host_address(ir::Value value) const = 0;
  virtual void execute(Section section) = 0;

  std::span<const ir::Step> steps_of(Section section) const;
  bool is_stepped(const ir::Step& step) const {
    return !step.body.empty() && step.index == graph_.stepped;
  }
  // Tells the listener of the outputs that this one of the plan's steps finishes.
  void announce(std::size_t step) const;
  View view(ir::Value value) const;
  // Throws if the word holds a fault, and clears it.
  void check(std::int64_t& fault) const;

  std::shared_ptr<const ir::Compiled> compiled_;
  const ir::Plan& plan_;
  const ir::Graph& graph_;
  std::set<ir::Value> late_outputs_;
  BatchShape batch_;
  std::vector<View> bound_;  // By value: the caller's arrays.
  std::vector<std::int32_t> ancestors_;
  ir::Frame frame_;
  std::shared_ptr<std::vector<KernelProfile>> profile_;

 private:
  const std::map<std::string, ir::Value>& named(Side side) const {
    return side == Side::Input ? inputs_ : outputs_;
  }
  void survey_steps();
  std::int64_t stride(const ir::Buffer& buffer, ir::IndexId index) const;
  void count_work(std::span<const ir::Step> steps, const BatchShape& batch, double sign = 1);
  void count_step(std::int64_t position);

  std::map<std::string, ir::Value> inputs_;
  std::map<std::string, ir::Value> outputs_;
  std::size_t first_late_ = 0;                      // Of the plan's steps.
  std::vector<std::vector<std::string>> finished_;  // The outputs, by the last step to touch them.
  std::function<void(const std::string&)> listener_;
  std::vector<std::int32_t> spare_;
};

std::unique_ptr<Runner> make_host_runner(std::shared_ptr<const ir::Compiled> compiled,
                                         ThreadPool& pool);

// What every ir::DeviceCode is. The device's own library thus brings its runner, and an exported
// model links neither.
struct LoadedCode : ir::DeviceCode {
  virtual std::unique_ptr<Runner> make_runner(
      std::shared_ptr<const ir::Compiled> compiled) const = 0;
};

}  // namespace heed::runtime
