// Reads, renames and chooses among saved weights.
#include "runtime/train/init.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "runtime/text/unicode.h"

namespace heed::runtime {
namespace {

void rename(io::TensorFile& file, const std::string& from, const std::string& to) {
  std::map<std::string, io::Tensor> renamed;
  bool used = false;
  for (auto& [name, tensor] : file.tensors) {
    const std::string next = text::replace_all(name, from, to);
    used = used || next != name;
    if (!renamed.emplace(next, std::move(tensor)).second) {
      throw UserError(fmt::format("--rename {}={} makes two tensors named `{}`", from, to, next));
    }
  }
  if (!used) throw UserError(fmt::format("--rename: no saved tensor has `{}` in its name", from));
  file.tensors = std::move(renamed);
}

bool ranges_over(const frontend::Parameter& parameter, const std::string& axis) {
  std::string names = parameter.axes;
  std::ranges::replace_if(
      names, [](unsigned char c) { return std::ispunct(c) != 0 && c != '_'; }, ' ');
  return std::ranges::count(text::words(names), axis) > 0;
}

}  // namespace

std::vector<std::size_t> select_parameters(const Parameters& parameters,
                                           const std::vector<std::string>& patterns,
                                           const char* flag) {
  std::set<std::size_t> selected;
  for (const std::string& pattern : patterns) {
    bool any = false;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (!matches(pattern, parameters[i].name)) continue;
      selected.insert(i);
      any = true;
    }
    if (!any) {
      throw UserError(
          fmt::format("{} {} matches no parameter; `heed check` lists them", flag, pattern));
    }
  }
  return {selected.begin(), selected.end()};
}

Init::Init(InitOptions options) : options_(std::move(options)) {
  if (options_.path.empty()) return;
  io::Path path = options_.path;
  if (std::filesystem::is_directory(path)) {
    const Run run = load_run(path);
    tokenisers_ = run.codec.tokenisers;
    overrides_ = run.spec.settings.overrides;
    path /= kModelFile;
  }
  file_ = load_tensors(path);
  for (const auto& [from, to] : options_.renames) rename(file_, from, to);
}

Spec Init::fit(Spec spec, const Note& note) const {
  if (options_.path.empty() || !options_.only.empty()) return spec;
  const auto constants = spec.check().interface().constants;
  Assignments& own = spec.settings.overrides;
  // Of several saved values for one name, the last counts.
  for (const auto& [name, value] : std::map(overrides_.rbegin(), overrides_.rend())) {
    if (!constants.contains(name) ||
        std::ranges::count(own, name, &Assignments::value_type::first) != 0)
      continue;
    own.emplace_back(name, value);
    note(fmt::format("--set {}={}, as in {}", name, value, options_.path));
  }
  return with_axes(std::move(spec), recorded_axes(file_));
}

std::vector<std::size_t> Init::chosen(const Parameters& parameters) const {
  if (options_.path.empty() || parameters.empty()) return {};
  return select_parameters(parameters,
                           options_.only.empty() ? std::vector<std::string>{"*"} : options_.only,
                           "--init-only");
}

Tokenisers Init::tokenisers(const frontend::Interface& interface) const {
  Tokenisers kept;
  for (const std::size_t i : chosen(interface.parameters)) {
    for (const auto& entry : tokenisers_) {
      if (ranges_over(interface.parameters[i], entry.first)) kept.insert(entry);
    }
  }
  return kept;
}

void Init::load(Weights& weights, const Note& note) const {
  const std::vector<std::size_t> parameters = chosen(weights.parameters());
  try {
    for (const std::size_t i : parameters) weights.load(i, file_);
  } catch (const UserError& error) {
    throw UserError(fmt::format("--init {}: {}; see --init-only, --rename, --vocab and --set",
                                options_.path, error.what()));
  }
  if (parameters.empty()) return;
  note(fmt::format("loaded {} of the {} parameter tensors from {}", parameters.size(),
                   weights.parameters().size(), options_.path));
  for (const auto& [name, tensor] : file_.tensors) {
    if (options_.only.empty() &&
        std::ranges::count(weights.parameters(), name, &frontend::Parameter::name) == 0) {
      note.warn(fmt::format(
          "warning: the model has no parameter `{}`, so that saved tensor is not used", name));
    }
  }
}

}  // namespace heed::runtime
