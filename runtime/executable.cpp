#include "runtime/executable.h"

#include "runtime/runner.h"

namespace heed::runtime {

std::shared_ptr<Profile> make_profile(const ir::Plan& plan) {
  auto profile = std::make_shared<Profile>();
  for (const ir::Kernel& kernel : plan.kernels)
    profile->push_back({kernel.name, plan.graph.describe(kernel_location(plan, kernel))});
  return profile;
}

Executable::Executable(const Program& program, ThreadPool& pool,
                       std::shared_ptr<WeightStore> weights)
    : runner_(program.code->device
                  ? dynamic_cast<const LoadedCode&>(*program.code->device).make_runner(program)
                  : make_host_runner(program, pool)) {
  use(std::move(weights));
}
Executable::~Executable() = default;
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;

const ir::Graph& Executable::graph() const { return runner_->graph(); }
void Executable::use(std::shared_ptr<WeightStore> weights) { runner_->use(std::move(weights)); }

std::optional<PortHandle> Executable::find(const ir::Port& port) const {
  return runner_->find(port);
}
PortHandle Executable::port(const ir::Port& port) const {
  if (const std::optional<PortHandle> found = find(port)) return *found;
  throw InternalError("the program has no port `" + port.text() + "`");
}
void Executable::bind(PortHandle port, const View& array) { runner_->bind(port.value, array); }
bool Executable::must_bind(PortHandle port) const { return runner_->must_bind(port.value); }
View Executable::view(PortHandle port) const { return runner_->view(port.value); }

void Executable::resize(const BatchShape& batch) { runner_->resize(batch); }
void Executable::write(const Inputs& inputs) { runner_->write(inputs, false); }
void Executable::prepare() { runner_->prepare(); }
void Executable::start(std::uint64_t key, std::int64_t first_example) {
  runner_->start(key, first_example);
}
void Executable::finish() { runner_->finish(); }

void Executable::backward(const Inputs& inputs) {
  runner_->write(inputs, true);
  runner_->backward();
  finish();
}
bool Executable::is_backward(PortHandle output) const { return runner_->is_backward(output.value); }
void Executable::on_output(std::function<void(PortHandle)> listener) {
  runner_->on_output(std::move(listener));
}

void Executable::step(std::int64_t position) {
  runner_->step(position);
  finish();
}
void Executable::set_length(ir::IndexId index, std::int64_t example, std::int32_t length) {
  runner_->set_length(index, example, length);
}
std::span<std::int32_t> Executable::ancestors() { return runner_->ancestors(); }

void Executable::defer(PortHandle output) { runner_->defer(output.value); }
void Executable::fetch(PortHandle output) { runner_->fetch(output.value); }
void Executable::poison() { runner_->poison(); }

}  // namespace heed::runtime
