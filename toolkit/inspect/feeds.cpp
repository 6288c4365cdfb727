// Reads input tensors, and checks them against a model's declaration.
#include "toolkit/inspect/feeds.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/random.h"
#include "toolkit/data/io/npy.h"
#include "toolkit/data/io/safetensors.h"

namespace heed::runtime {
namespace {

using frontend::Input;
using frontend::Interface;

std::int64_t vocabulary_size(const Input& input, const Interface& interface) {
  return interface.axes.at(input.vocabulary);
}

[[noreturn]] void refuse_shape(const Input& input, const Interface& interface, const ir::Shape& got,
                               const std::string& batch) {
  std::vector<std::string> axes{batch};
  for (const int length : input.lengths) axes.push_back(interface.lengths[length]);
  for (const std::int64_t size : input.shape) axes.push_back(std::to_string(size));
  throw UserError(fmt::format("the input `{}` must have the shape [{}], but has {}", input.name,
                              fmt::join(axes, ", "), io::describe(got)));
}

// The lengths that NAME.length gives along one of an input's axes.
std::vector<std::int32_t> given_lengths(const Array& given, const Input& input, const Array& array,
                                        std::size_t axis) {
  const std::int64_t batch = array.shape[0];
  const std::int64_t padded = array.shape[1 + axis];
  const std::int64_t axes = std::ssize(input.lengths);
  if (std::ssize(given.values) != batch * axes) {
    throw UserError(fmt::format(
        "`{}.length` must hold {} values, one for each example and length, but has the shape {}",
        input.name, batch * axes, io::describe(given.shape)));
  }
  std::vector<std::int32_t> lengths;
  for (std::int64_t b = 0; b < batch; ++b) {
    const double length = given.values[b * axes + axis];
    if (length != std::floor(length) || length < 1 || length > static_cast<double>(padded)) {
      throw UserError(
          fmt::format("`{}.length` is {} for example {}, but must be a whole number from 1 to {}",
                      input.name, length, b, padded));
    }
    lengths.push_back(static_cast<std::int32_t>(length));
  }
  return lengths;
}

std::vector<std::vector<std::int32_t>> find_lengths(const Arrays& arrays,
                                                    const Interface& interface) {
  std::vector<std::vector<std::int32_t>> lengths(interface.lengths.size());
  // Inputs that give their lengths come first, and speak for others along the same axis.
  for (const bool explicitly : {true, false}) {
    const auto settled = lengths;
    for (const Input& input : interface.inputs) {
      const auto given = arrays.find(input.name + ".length");
      if ((given != arrays.end()) != explicitly) continue;
      const Array& array = arrays.at(input.name);
      for (std::size_t axis = 0; axis < input.lengths.size(); ++axis) {
        const int length = input.lengths[axis];
        const auto padded = static_cast<std::int32_t>(array.shape[1 + axis]);
        if (!settled[length].empty() && std::ranges::max(settled[length]) <= padded) continue;
        const auto own = explicitly ? given_lengths(given->second, input, array, axis)
                                    : std::vector<std::int32_t>(array.shape[0], padded);
        if (!lengths[length].empty() && lengths[length] != own) {
          throw UserError(fmt::format("`{}` disagrees with another input on the length `{}`",
                                      input.name, interface.lengths[length]));
        }
        lengths[length] = own;
      }
    }
  }
  return lengths;
}

void check_ids(const Input& input, const Feed& feed, std::int64_t size) {
  const Array& array = feed.arrays.at(input.name);
  const std::int64_t per_example = std::ssize(array.values) / feed.batch.size;
  for (std::int64_t i = 0; i < std::ssize(array.values); ++i) {
    const std::int64_t example = i / per_example;
    std::int64_t row = i / ir::element_count(input.shape);
    bool padding = false;
    for (std::size_t axis = input.lengths.size(); axis > 0; row /= array.shape[axis--]) {
      padding = padding ||
                row % array.shape[axis] >= feed.batch.lengths[input.lengths[axis - 1]][example];
    }
    const double id = array.values[i];
    if (padding || (id == std::floor(id) && id >= 0 && id < static_cast<double>(size))) continue;
    throw UserError(fmt::format("`{}` holds {} in example {}, but the ids of `{}` run from 0 to {}",
                                input.name, id, example, input.vocabulary, size - 1));
  }
}

}  // namespace

Arrays read_inputs(const std::vector<std::string>& files, const Interface& interface) {
  Arrays arrays;
  for (const std::string& file : files) {
    Arrays more;
    const std::size_t equals = std::filesystem::exists(file) ? file.npos : file.find('=');
    if (equals != file.npos) {
      more[file.substr(0, equals)] = io::to_array(io::read_npy(file.substr(equals + 1)));
    } else if (file.ends_with(".npy")) {
      const bool only = files.size() == 1 && interface.inputs.size() == 1;
      more[only ? interface.inputs[0].name : io::Path(file).stem().string()] =
          io::to_array(io::read_npy(file));
    } else {
      io::TensorFile saved = io::read_safetensors(file);
      std::erase_if(saved.tensors, [&](const auto& entry) {
        return !io::is_readable(entry.second) &&
               std::ranges::count(interface.inputs, entry.first, &Input::name) == 0;
      });
      more = io::to_arrays(saved);
    }
    arrays.merge(more);
    if (!more.empty()) throw UserError(fmt::format("`{}` is given twice", more.begin()->first));
  }
  return arrays;
}

Inputs make_feed(Arrays arrays, const Interface& interface) {
  Inputs result;
  Feed& feed = result.feed;
  for (const Input& input : interface.inputs) {
    if (!arrays.contains(input.name)) {
      std::vector<std::string> names;
      for (const auto& entry : arrays) names.push_back(entry.first);
      throw UserError(fmt::format("the input `{}` is missing; the inputs given are: {}", input.name,
                                  names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
    }
    ir::Shape& shape = arrays[input.name].shape;
    const ir::Shape given = shape;
    const std::size_t rank = input.lengths.size() + input.shape.size();
    const bool first = &input == interface.inputs.data();
    if (first) result.batched = shape.size() != rank;
    if (!result.batched) shape.insert(shape.begin(), 1);
    if (first && !shape.empty()) feed.batch.size = shape[0];
    if (ir::element_count(shape) == 0) {
      throw UserError(fmt::format("the input `{}` is empty: it has the shape {}", input.name,
                                  io::describe(given)));
    }
    if (shape.size() != rank + 1 || shape[0] != feed.batch.size ||
        !std::equal(input.shape.rbegin(), input.shape.rend(), shape.rbegin())) {
      refuse_shape(input, interface, given,
                   first ? "batch" : fmt::format("a batch of {}", feed.batch.size));
    }
  }
  feed.batch.lengths = find_lengths(arrays, interface);
  for (const Input& input : interface.inputs) {
    feed.arrays.insert(arrays.extract(input.name));
    if (!input.vocabulary.empty()) check_ids(input, feed, vocabulary_size(input, interface));
  }
  return result;
}

Feed random_feed(const Interface& interface, std::uint64_t seed) {
  Feed feed{{3}, {}, seed};
  for (int i = 0; i < std::ssize(interface.lengths); ++i) {
    feed.batch.lengths.push_back({3 + i % 2, 1 + i % 2, 2 - i % 2});
  }
  for (const Input& input : interface.inputs) {
    Array& array = feed.arrays[input.name] = {{feed.batch.size}};
    for (const int length : input.lengths) array.shape.push_back(feed.batch.longest(length));
    array.shape.insert(array.shape.end(), input.shape.begin(), input.shape.end());
    array.values.resize(ir::element_count(array.shape));
    Random random("input " + input.name, {seed});
    for (double& value : array.values) {
      value = input.vocabulary.empty()
                  ? random.normal()
                  : static_cast<double>(random.below(vocabulary_size(input, interface)));
    }
  }
  return feed;
}

}  // namespace heed::runtime
