// The models that make_reference.py ran in PyTorch, with their inputs and what they gave.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <set>

#include "frontend/frontend.h"
#include "toolkit/data/io/safetensors.h"

namespace heed::test {

using runtime::Tensor;
using runtime::Tensors;

// The environment can name the sources, for a program that has been taken to another machine.
inline const std::filesystem::path kRoot =
    std::getenv("HEED_SOURCE_DIR") != nullptr ? std::getenv("HEED_SOURCE_DIR") : HEED_SOURCE_DIR;
inline const std::filesystem::path kFolder = kRoot / "tests/models/reference";

inline Tensors with_prefix(const Tensors& arrays, const std::string& prefix) {
  Tensors found;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = array;
  }
  return found;
}

// The axes are not set, so that they have to be found from the weights.
inline frontend::Model load_model(const io::TensorFile& file) {
  frontend::Settings settings;
  settings.weight_shapes.emplace();
  for (const auto& [name, array] : with_prefix(file.tensors, "weight.")) {
    settings.weight_shapes->emplace(name, array.shape);
  }
  for (const auto& [name, value] : file.metadata) {
    if (name == "fn") {
      settings.function = value;
    } else if (name != "spec") {
      settings.overrides.emplace_back(name, value);
    }
  }
  return {frontend::read_source(kRoot / file.metadata.at("spec")), settings};
}

struct Reference {
  explicit Reference(const std::string& name)
      : Reference(io::read_safetensors(kFolder / (name + ".safetensors"))) {}

  explicit Reference(const io::TensorFile& file) : model(load_model(file)) {
    const Tensors& arrays = file.tensors;
    expected = with_prefix(arrays, "output.");
    inputs.tensors = with_prefix(arrays, "weight.");
    inputs.tensors.merge(with_prefix(arrays, "input."));
    inputs.batch.lengths.resize(model.interface().lengths.size());
    for (const frontend::Input& input : model.interface().inputs) {
      if (input.lengths.empty()) continue;
      const std::vector<double> lengths = to_doubles(arrays.at("length." + input.name));
      inputs.batch.lengths[input.lengths[0]].assign(lengths.begin(), lengths.end());
      inputs.batch.size = std::ssize(lengths);
    }
  }

  frontend::Model model;
  runtime::Inputs inputs;
  Tensors expected;
};

// What the decoder reads at each step, if each choice is the reference's.
inline Tensor previous_of(const Tensor& given) {
  Tensor target = clone(given, runtime::DType::F64);
  constexpr double kStartId = 2;
  const std::int64_t steps = target.shape[1];
  for (std::int64_t i = target.size() - 1; i >= 0; --i) {
    target.doubles()[i] = i % steps == 0 ? kStartId : target.doubles()[i - 1];
  }
  return target;
}

inline std::vector<std::string> reference_names(bool with_logits) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(kFolder)) {
    if (!with_logits || io::read_safetensors(entry.path()).tensors.contains("output.logits")) {
      names.insert(entry.path().stem());
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace heed::test
