// Lays out, initialises, loads and binds a block of parameter values.
#include "driver/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/random.h"

namespace heed::runtime {
namespace {

constexpr std::int64_t kAlignment = 16;  // Floats in a cache line.
constexpr std::int64_t kRowFloats = 1024;
constexpr const char* kWhat = "a copy of the parameters";

double draw(const frontend::Initialiser& from, Random& random) {
  using Kind = frontend::Initialiser::Kind;
  if (from.kind == Kind::Uniform) return from.first + (from.second - from.first) * random.uniform();
  return from.kind == Kind::Normal ? from.first + from.second * random.normal() : from.first;
}

}  // namespace

Weights::Weights(Parameters parameters, const cuda::Device* device)
    : parameters_(std::move(parameters)), offsets_(parameters_.size()) {
  std::int64_t floats = 0;
  for (const bool frozen : {false, true}) {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].frozen != frozen) continue;
      offsets_[i] = floats;
      floats += ir::round_up(ir::element_count(parameters_[i].shape), kAlignment);
    }
    if (!frozen) trained_floats_ = floats = std::max(ir::round_up(floats, kRowFloats), kRowFloats);
  }
  memory_ = Memory(floats * sizeof(float));
  if (device == nullptr) return;
  resident_ = cuda::Allocation(*device, memory_.size(), kWhat);
  device_ = device;
  device_->fill(resident_.data(), std::byte{0}, resident_.size());
}

void Weights::move_to(const cuda::Device* device) {
  if (device == nullptr) return;
  download();
  resident_ = cuda::Allocation(*device, memory_.size(), kWhat);
  device_ = device;
  upload();
}

void Weights::upload() const {
  if (device_ != nullptr) device_->upload(resident_.data(), memory_.data(), memory_.size());
}

void Weights::download() const {
  if (device_ == nullptr) return;
  device_->download(memory_.data(), resident_.data(), memory_.size());
  device_->wait();
}

View Weights::view(std::int64_t first) const {
  std::byte* start = device_ != nullptr ? resident_.data() : memory_.data();
  return {start + first * sizeof(float), {}, device_ != nullptr};
}

std::span<float> Weights::values(std::size_t parameter) const {
  return memory_.floats().subspan(offsets_[parameter],
                                  ir::element_count(parameters_[parameter].shape));
}

ir::Shape Weights::trained_shape() const { return {trained_floats_ / kRowFloats, kRowFloats}; }

void Weights::initialise(std::uint64_t seed) {
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    Random random(parameters_[i].name, {seed});
    for (float& value : values(i)) {
      value = static_cast<float>(draw(parameters_[i].initialiser, random));
    }
  }
}

void Weights::assign(const Weights& other) { std::ranges::copy(other.memory_.floats(), data()); }

void Weights::bind(Executable& executable, Side side, const std::string& prefix) const {
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    executable.bind(side, prefix + parameters_[i].name, view_of(i));
  }
}

void Weights::add_to(io::TensorFile& file, const std::string& prefix) const {
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    file.tensors[prefix + parameters_[i].name] =
        io::view_floats(values(i).data(), parameters_[i].shape);
  }
}

void Weights::load(const io::TensorFile& file, const std::string& prefix) {
  for (std::size_t i = 0; i < parameters_.size(); ++i) load(i, file, prefix);
}

void Weights::load(std::size_t parameter, const io::TensorFile& file, const std::string& prefix) {
  const frontend::Parameter& wanted = parameters_[parameter];
  const auto found = file.tensors.find(prefix + wanted.name);
  if (found == file.tensors.end()) {
    throw UserError(fmt::format("the saved weights have no `{}{}`", prefix, wanted.name));
  }
  if (found->second.shape != wanted.shape) {
    throw UserError(fmt::format("`{}` is {} = {} in the model, but {} in the saved weights",
                                wanted.name, wanted.axes, io::describe(wanted.shape),
                                io::describe(found->second.shape)));
  }
  if (!io::is_readable(found->second)) {
    throw UserError(fmt::format("`{}` is saved as {}, which is not supported; save it as float32",
                                wanted.name, found->second.type));
  }
  io::copy_floats(found->second, values(parameter).data());
}

Arrays Weights::arrays() const {
  io::TensorFile file;
  add_to(file);
  return io::to_arrays(file);
}

std::int64_t parameter_count(const Parameters& parameters) {
  std::int64_t count = 0;
  for (const auto& parameter : parameters) count += ir::element_count(parameter.shape);
  return count;
}

void require_memory(const Parameters& parameters, int copies) {
  const std::int64_t count = parameter_count(parameters);
  const double needed = static_cast<double>(count) * sizeof(float) * copies;
  const double usable = usable_bytes();
  if (needed <= usable) return;
  throw UserError(fmt::format(
      "the model's {} parameters need {:.1f} GiB for this, but there is {:.1f} GiB of memory; make "
      "an axis smaller with --set",
      count, needed / kGibibyte, usable / kGibibyte));
}

}  // namespace heed::runtime
