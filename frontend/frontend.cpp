// Joins the front end's stages: load, resolve the sizes, elaborate.
#include "frontend/frontend.h"

#include <algorithm>

#include "frontend/elaborate.h"
#include "frontend/sizes.h"

namespace heed::frontend {

struct Model::Checked {
  Program program;
  Request request;
  Interface interface;
  std::string warnings;
  std::vector<Finding> findings;
  ir::Graph training;  // Checking builds this one, so it need not be built again.
};

Model::Model(const SourceFile& spec, const Settings& settings) {
  Checked checked{load(spec, settings)};
  checked.request = resolve(checked.program, settings);
  // Training's graph holds all that the other modes' do, so checking it checks them.
  Elaboration training = elaborate(checked.program, checked.request);
  if (settings.weight_shapes && !training.diagnostics.failed()) {
    check_weights(checked.program, *settings.weight_shapes, training);
  }
  checked.warnings = training.diagnostics.render(checked.program.sources);
  checked.findings = training.diagnostics.findings(checked.program.sources);
  if (training.diagnostics.failed()) throw SpecError(checked.warnings, checked.findings);
  checked.interface = std::move(training.interface);
  checked.training = std::move(training.graph);
  checked.request.target = checked.interface.target;
  checked_ = std::make_shared<const Checked>(std::move(checked));
}

const Interface& Model::interface() const { return checked_->interface; }
const std::vector<SourceFile>& Model::sources() const { return checked_->program.files; }
const std::string& Model::warnings() const { return checked_->warnings; }
const std::vector<Finding>& Model::findings() const { return checked_->findings; }

std::vector<WrittenLoop> Model::loops(Mode mode) const {
  Request request = checked_->request;
  request.mode = mode;
  return elaborate(checked_->program, request).loops;
}

ir::Graph Model::graph(Mode mode, const std::vector<std::string>& watched, bool logits) const {
  if (mode == Mode::Train && watched.empty() && !logits) return checked_->training;
  std::vector<std::string> known;
  for (const Watch& watch : interface().watches) known.push_back(watch.name);
  for (const std::string& name : watched) {
    if (std::ranges::count(known, name) != 0) continue;
    throw UserError(fmt::format("the spec watches no `{}`; it watches {}", name,
                                known.empty() ? "nothing" : join(known)));
  }
  Request request = checked_->request;
  request.mode = mode;
  request.watched = watched;
  request.logits = logits;
  Elaboration result = elaborate(checked_->program, request);
  if (result.diagnostics.failed()) {
    throw result.diagnostics.failure(checked_->program.sources);
  }
  return std::move(result.graph);
}

}  // namespace heed::frontend
