#include "runtime/executable.h"

#include "runtime/runner.h"

namespace heed::runtime {

Executable::Executable(const std::shared_ptr<const ir::Compiled>& compiled, ThreadPool& pool)
    : runner_(compiled->device
                  ? dynamic_cast<const LoadedCode&>(*compiled->device).make_runner(compiled)
                  : make_host_runner(compiled, pool)) {}
Executable::Executable(std::unique_ptr<Runner> runner) : runner_(std::move(runner)) {}
Executable::~Executable() = default;
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;

Executable Executable::fork(ThreadPool& pool) const { return Executable(runner_->fork(pool)); }
void Executable::bind(Side side, const std::string& name, const View& array) {
  runner_->bind(side, name, array);
}
void Executable::prepare() { runner_->prepare(); }
void Executable::resize(const BatchShape& batch) { runner_->resize(batch); }
bool Executable::has(Side side, const std::string& name) const { return runner_->has(side, name); }
View Executable::view(Side side, const std::string& name) const {
  return runner_->view(side, name);
}
void Executable::start(std::uint64_t key, std::int64_t first_example) {
  runner_->start(key, first_example);
}
void Executable::finish() { runner_->finish(); }
void Executable::resume() {
  runner_->resume();
  finish();
}
bool Executable::is_late(const std::string& output) const { return runner_->is_late(output); }
void Executable::on_output(std::function<void(const std::string&)> listener) {
  runner_->on_output(std::move(listener));
}
void Executable::step(std::int64_t position) {
  runner_->step(position);
  finish();
}
void Executable::reorder(std::int64_t position, std::span<const std::int32_t> parents) {
  runner_->reorder(position, parents);
}
void Executable::use_beams(std::int64_t example, std::int32_t beams) {
  runner_->use_beams(example, beams);
}
void Executable::retire(std::int64_t example, std::int64_t position) {
  runner_->retire(example, position);
}
void Executable::defer(const std::string& output) { runner_->defer(runner_->output(output)); }
void Executable::fetch(const std::string& output) { runner_->fetch(runner_->output(output)); }
void Executable::poison() { runner_->poison(); }
std::shared_ptr<const std::vector<KernelProfile>> Executable::start_profile() {
  return runner_->start_profile();
}

}  // namespace heed::runtime
