// Reads, renames and chooses among saved weights.
#include "toolkit/train/init.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "toolkit/data/text/unicode.h"

namespace heed::toolkit {
namespace {

void rename(io::TensorFile& file, const std::string& from, const std::string& to) {
  io::TensorFile renamed{.metadata = file.metadata};
  bool used = false;
  for (auto& [name, tensor] : file.tensors) {
    const std::string next = text::replace_all(name, from, to);
    used = used || next != name;
    if (file.other_types.contains(name)) renamed.other_types[next] = file.other_types[name];
    if (!renamed.tensors.emplace(next, std::move(tensor)).second) {
      throw UserError(fmt::format("--rename {}={} makes two tensors named `{}`", from, to, next));
    }
  }
  if (!used) throw UserError(fmt::format("--rename: no saved tensor has `{}` in its name", from));
  file = std::move(renamed);
}

// As the spec writes them.
std::vector<std::string> axes_of(const frontend::Parameter& parameter) {
  std::vector<std::string> axes =
      text::split(std::string_view(parameter.axes).substr(1, parameter.axes.size() - 2), ',');
  std::ranges::transform(axes, axes.begin(), text::squeeze);
  axes.resize(parameter.shape.size());
  return axes;
}

bool mentions(std::string names, const std::string& axis) {
  std::ranges::replace_if(
      names, [](unsigned char c) { return std::ispunct(c) != 0 && c != '_'; }, ' ');
  return std::ranges::count(text::words(names), axis) > 0;
}

}  // namespace

std::vector<std::size_t> select_parameters(const driver::Parameters& parameters,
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

driver::Spec Init::fit(driver::Spec spec, const Note& note) const {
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

std::vector<std::size_t> Init::chosen(const driver::Parameters& parameters) const {
  if (options_.path.empty() || parameters.empty()) return {};
  return select_parameters(parameters,
                           options_.only.empty() ? std::vector<std::string>{"*"} : options_.only,
                           "--init-only");
}

Tokenisers Init::tokenisers(const frontend::Interface& interface) const {
  Tokenisers kept;
  for (const std::size_t i : chosen(interface.parameters)) {
    for (const auto& entry : tokenisers_) {
      if (mentions(interface.parameters[i].axes, entry.first)) kept.insert(entry);
    }
  }
  return kept;
}

bool Init::can_grow(const std::string& vocabulary, const frontend::Interface& interface) const {
  return std::ranges::all_of(chosen(interface.parameters), [&](std::size_t i) {
    return std::ranges::all_of(axes_of(interface.parameters[i]), [&](const std::string& axis) {
      return axis == vocabulary || !mentions(axis, vocabulary);
    });
  });
}

// Returns false, having done nothing, unless new tokens explain the saved tensor's smaller shape.
// Those keep their initial values; but in a frozen parameter they stay what they were, unknown.
bool Init::load_grown(ParameterBlock& weights, std::size_t parameter,
                      const Tokenisers& tokenisers) const {
  const frontend::Parameter& wanted = weights.parameters()[parameter];
  ir::Shape shape = wanted.shape;
  bool has_unknown = true;
  for (std::size_t d = 0; const std::string& axis : axes_of(wanted)) {
    if (tokenisers_.contains(axis) && tokenisers.contains(axis)) {
      const text::Tokeniser& old = tokenisers_.at(axis);
      if (std::ranges::mismatch(old.tokens(), tokenisers.at(axis).tokens()).in1 ==
          old.tokens().end())
        shape[d] = old.size();
      has_unknown = has_unknown && text::has_special_ids(old.unit());
    }
    ++d;
  }
  const auto found = file_.tensors.find(wanted.name);
  if (shape == wanted.shape || found == file_.tensors.end() || found->second.shape != shape)
    return false;

  const runtime::Tensor whole = clone(file_.readable(wanted.name), runtime::DType::F32);
  const std::span<float> saved = whole.floats();
  const std::span<float> values = weights.values(parameter);
  for (std::int64_t to = 0; to < std::ssize(values); ++to) {
    std::int64_t from = 0;
    bool is_new = false;
    for (std::int64_t d = std::ssize(shape) - 1, rest = to, stride = 1; d >= 0;
         stride *= shape[d--]) {
      const std::int64_t at = rest % wanted.shape[d];
      rest /= wanted.shape[d];
      is_new = is_new || at >= shape[d];
      from += stride * (at < shape[d] ? at : text::kUnknown);
    }
    if (!is_new || (wanted.frozen && has_unknown)) values[to] = saved[from];
  }
  return true;
}

void Init::load(ParameterBlock& weights, const Tokenisers& tokenisers, const Note& note) const {
  const std::vector<std::size_t> parameters = chosen(weights.parameters());
  try {
    for (const std::size_t i : parameters) {
      if (!load_grown(weights, i, tokenisers))
        weights.load(i, saved_value(weights.parameters()[i], file_));
    }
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

}  // namespace heed::toolkit
