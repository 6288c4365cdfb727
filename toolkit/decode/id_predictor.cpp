#include "toolkit/decode/id_predictor.h"

#include <fmt/core.h>

#include <cstring>

#include "driver/arguments.h"

namespace heed::runtime {
namespace {

// With no training text to go by, outputs may be this long, or twice as long as their source.
constexpr TargetLengths kLengths{.longest = 256, .per_source_token = 1};

Run numbered_run(const frontend::Model& model) {
  const frontend::Interface& interface = model.interface();
  if (interface.target.empty())
    throw UserError(fmt::format("`{}` has no target to predict", interface.name));
  Run run{.model = model, .codec = {text_fields(interface)}, .target_lengths = kLengths};
  const std::string& vocabulary = run.codec.fields[*run.codec.target()].vocabulary;
  std::vector<std::string> numbers;
  while (std::ssize(numbers) < interface.axes.at(vocabulary))
    numbers.push_back(std::to_string(numbers.size()));
  run.codec.tokenisers.emplace(vocabulary, text::Tokeniser(text::Unit::Label, numbers));
  return run;
}

std::vector<Network> one_network(const Run& run, const Weights& weights, Engine& engine) {
  std::vector<Network> networks;
  networks.emplace_back(run, weights, engine);
  return networks;
}

text::Ids field_ids(const Field& field, const Arguments& arguments, std::int64_t example) {
  const auto given = arguments.inputs.find(field.name);
  if (given == arguments.inputs.end()) return {};
  const Tensor& tensor = given->second;
  const std::int64_t length = field.length ? arguments.batch.lengths[*field.length][example] : 1;
  text::Ids ids(length * field.width());
  for (std::int64_t at = 0; at < length; ++at) {
    const std::int64_t offset = example * tensor.strides[0] + (at > 0 ? at * tensor.strides[1] : 0);
    std::memcpy(&ids[at * field.width()], tensor.data + offset, field.width() * sizeof(text::Id));
  }
  return ids;
}

}  // namespace

IdPredictor::IdPredictor(const frontend::Model& model, const Weights& weights, Engine& engine)
    : run_(numbered_run(model)), predictor_(one_network(run_, weights, engine), {}) {}

IdPredictor::Answers IdPredictor::predict(const Tensors& inputs, const PredictOptions& options,
                                          const Poll& poll) {
  frontend::Interface wanted = run_.interface();
  wanted.parameters.clear();
  if (wanted.task != frontend::Task::Generate || !inputs.contains(wanted.target))
    std::erase_if(wanted.inputs, [&](const auto& input) { return input.name == wanted.target; });
  Arguments arguments = check_arguments(inputs, {}, wanted);
  for (auto& [name, tensor] : arguments.inputs) tensor = to_host(tensor);

  std::vector<Query> queries(arguments.batch.size);
  for (std::int64_t example = 0; example < arguments.batch.size; ++example) {
    queries[example].key = example + 1;
    for (const Field& field : run_.codec.fields)
      queries[example].ids.push_back(field_ids(field, arguments, example));
    const text::Ids& prefix = queries[example].ids[*run_.codec.target()];
    if (std::ranges::count(prefix, text::kEnd) != 0) {
      throw UserError(fmt::format("`{}` is a prefix here, so it cannot hold the end id {}",
                                  wanted.target, text::kEnd));
    }
  }
  predictor_.set_options(options);
  return {predictor_.answer(queries, poll), arguments.batched && !inputs.empty()};
}

}  // namespace heed::runtime
