#include "toolkit/decode/prompts.h"

#include <fmt/core.h>
#include <algorithm>
#include <utility>
#include "driver/arguments.h"

namespace heed::toolkit {
namespace {

text::Ids field_ids(const Field& field, const driver::Arguments& arguments, std::int64_t example) {
  const auto given = arguments.tensors.find(field.name);
  if (given == arguments.tensors.end()) return {};
  runtime::Tensor own = given->second.at(example);
  if (field.length) own = own.slice(0, 0, arguments.batch.lengths[*field.length][example]);
  text::Ids ids(own.size());
  copy(own, {own.type, own.shape, {}, reinterpret_cast<std::byte*>(ids.data())});
  return ids;
}

}  // namespace

Prompts prompts_of(const runtime::Tensors& inputs, frontend::Interface interface) {
  const Fields fields = text_fields(interface);
  if (interface.task != frontend::Task::Generate || !inputs.contains(interface.target))
    std::erase_if(interface.inputs,
                  [&](const auto& input) { return input.name == interface.target; });
  driver::Arguments arguments = driver::check_arguments(inputs, interface);
  for (auto& [name, tensor] : arguments.tensors) tensor = to_host(tensor);

  Prompts prompts{.batched = arguments.batched && !inputs.empty()};
  for (std::int64_t number = 0; number < arguments.batch.size; ++number) {
    Prompt& prompt = prompts.each.emplace_back();
    Example& example = prompt.examples.emplace_back();
    for (const Field& field : fields) example.push_back(field_ids(field, arguments, number));
    if (const std::optional<std::size_t> source = source_field(fields))
      prompt.source_length = std::ssize(example[*source]);
    prompt.prefix = std::exchange(example[*target_field(fields)], {});
    prompt.key = number + 1;
    if (std::ranges::count(prompt.prefix, text::kEnd) != 0)
      throw UserError(fmt::format("`{}` is a prefix here, so it cannot hold the end id {}",
                                  interface.target, text::kEnd));
  }
  return prompts;
}

}  // namespace heed::toolkit
