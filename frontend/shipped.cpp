// Finds a spec by its path, or by the name of a shipped model.
#include "frontend/shipped.h"

#include <fmt/core.h>

#include <filesystem>
#include <optional>

#include "frontend/diagnostics.h"

namespace heed::frontend {
namespace {

namespace fs = std::filesystem;

std::optional<ShippedModel> model_named(std::string_view name) {
  for (const ShippedModel& model : shipped_models()) {
    if (model.name == name) return model;
  }
  return std::nullopt;
}

std::string advice_on(std::string_view name) {
  std::vector<std::string> names;
  for (const ShippedModel& model : shipped_models()) names.emplace_back(model.name);
  const std::string guess =
      model_named(name) ? fmt::format("did you mean `{}`?", name) : did_you_mean(name, names);
  return fmt::format("{}{}\nthe shipped models are {}", guess.empty() ? "" : "; ", guess,
                     join(names));
}

}  // namespace

std::string ShippedModel::summary() const {
  std::string sentence;
  for (const char c : text.substr(2, text.find('.') - 2)) {
    if (c != '#' && c != '\n') sentence += c;
  }
  return sentence;
}

SourceFile ShippedModel::source() const {
  return {fmt::format("{}.heed", name), std::string(text)};
}

ShippedModel shipped_model(const std::string& name) {
  if (const auto model = model_named(name)) return *model;
  throw UserError(fmt::format("no shipped model is called `{}`{}", name, advice_on(name)));
}

SourceFile find_spec(const std::string& path_or_name) {
  std::error_code ignored;
  for (const std::string& path : {path_or_name, path_or_name + ".heed"}) {
    // A link that leads nowhere is still meant, and must not give way to a shipped model.
    if (fs::exists(fs::symlink_status(path, ignored)) && !fs::is_directory(path, ignored))
      return read_source(path);
  }
  if (const auto model = model_named(path_or_name)) return model->source();
  const fs::path path = path_or_name;
  // This fails, and says why.
  if (fs::exists(path, ignored) || path.has_parent_path()) return read_source(path_or_name);
  throw UserError(fmt::format("`{}` is neither a file nor a shipped model{}", path_or_name,
                              advice_on(path.stem().string())));
}

}  // namespace heed::frontend
