// Within an exported library: chooses the code that suits the processor, and readies the model.
#include <fmt/format.h>

#include <memory>
#include <utility>

#include "api/c/boundary.h"
#include "api/export/image.h"
#include "api/export/processor.h"
#include "ir/text.h"
#include "passes/options.h"
#include "toolkit/data/io/stored_tensor.h"
#include "toolkit/flags/tables.h"

// `heed export` adds these two to the library, and gives the function the model's own prefix.
extern "C" {
extern const char heed_image[];
extern const heed::ir::KernelFunction heed_kernels[];
__attribute__((visibility("default"))) heed_error* heed_load_exported(const char* const* options,
                                                                      heed_model** model);
}

namespace heed::exported {
namespace {

const Variant& choose(const std::vector<Variant>& variants) {
  const std::map<std::string, bool> has = processor_instructions();
  std::vector<std::string> reasons;
  for (const Variant& variant : variants) {
    std::vector<std::string> missing = variant.instructions;
    std::erase_if(missing, [&](const std::string& name) { return has.at(name); });
    if (missing.empty()) return variant;
    reasons.push_back(fmt::format("for `{}` it lacks {}", variant.cpu, fmt::join(missing, ", ")));
  }
  throw UserError(
      fmt::format("this processor cannot run the model's code: {}; export it without --cpu",
                  fmt::join(reasons, "; ")));
}

std::shared_ptr<const ir::Compiled> to_compiled(const Program& program) {
  ir::Compiled compiled{ir::parse_plan(program.plan), {}, program.work_bytes};
  ir::Graph& graph = compiled.plan.graph;
  graph.files = program.files;
  for (ir::Value value = 0; value < graph.size(); ++value)
    graph.nodes[value].where = program.locations[value];
  compiled.entries.assign(heed_kernels + program.first_kernel,
                          heed_kernels + program.first_kernel + compiled.plan.kernels.size());
  return std::make_shared<ir::Compiled>(std::move(compiled));
}

toolkit::Codec codec_of(const Image& image) {
  toolkit::Codec codec{image.fields, {}, image.max_length};
  for (const Vocabulary& vocabulary : image.vocabularies)
    codec.tokenisers.emplace(
        vocabulary.name,
        text::Tokeniser::load(vocabulary.unit, vocabulary.saved, vocabulary.spaces));
  return codec;
}

// The parameters lie one after another in the library's own file.
std::string_view parameter_bytes(const Image& image) {
  if (image.parameters.empty()) return {};
  return {image.parameters.front().floats.begin(), image.parameters.back().floats.end()};
}

class Model {
 public:
  explicit Model(int threads)
      : image_(read_image(heed_image)),
        variant_(choose(image_.variants)),
        file_(runtime::MappedFile::within_program(parameter_bytes(image_))),
        codec_(codec_of(image_)),
        translator_({&codec_},
                    {{image_.task, image_.fields, image_.target_lengths, weights(),
                      std::bind_front(&Model::build, this)}},
                    threads) {}

  toolkit::Translation translate(std::span<const std::string> lines,
                                 const toolkit::TranslateOptions& options) {
    return translator_.translate(lines, options);
  }

 private:
  std::shared_ptr<runtime::WeightStore> weights() const {
    runtime::Tensors tensors;
    for (const auto& [name, shape, floats] : image_.parameters) {
      tensors[name] = io::tensor_in(floats, runtime::DType::F32, shape);
      tensors[name].file = &file_;
    }
    return std::make_shared<runtime::WeightStore>(tensors);
  }

  toolkit::DecodingProgram build(const toolkit::Watching& watching) const {
    const bool aligned = watching.kind == toolkit::Watching::Kind::Alignment;
    const Program& program = aligned ? variant_.programs.back() : variant_.programs.front();
    return {ir::parse_graph(program.graph), to_compiled(program)};
  }

  Image image_;
  const Variant& variant_;
  runtime::MappedFile file_;
  toolkit::Codec codec_;
  toolkit::Translator translator_;
};

}  // namespace
}  // namespace heed::exported

heed_error* heed_load_exported(const char* const* options, heed_model** model) {
  using namespace heed;
  return api::hand_out(model, [&] {
    CompileOptions machine{.threads = runtime::available_cores()};
    flags::Flags table;
    flags::machine_flags(table, machine);
    api::apply(table, options);
    if (machine.precision || !machine.cpu.empty() || machine.gpu)
      throw UserError("`heed export` has fixed the precision and the processor");
    return api::ready_model(std::make_shared<exported::Model>(machine.threads));
  });
}
