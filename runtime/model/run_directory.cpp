// Saves and loads a run: run.json, and the spec, library and vocabulary files that it lists.
#include "runtime/model/run_directory.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "runtime/io/checksum.h"

namespace heed::runtime {
namespace {

using Json = nlohmann::json;
using Sources = std::vector<frontend::SourceFile>;

constexpr const char* kSpecFolder = "spec";
constexpr const char* kStageFolder = ".heed-new-run";
constexpr const char* kFormatKey = "heed.format";

void check_version(const io::Path& path, const std::string& version) {
  if (version == std::to_string(kFormatVersion)) return;
  throw UserError(fmt::format("{} has format version {}, but this Heed reads version {}",
                              path.string(), version, kFormatVersion));
}

std::string checksum(std::string_view content) {
  io::Checksum sum;
  sum.add(content);
  return sum.text();
}

// Writes one of the run's files, and returns its entry in run.json.
Json store(const io::Path& folder, const io::Path& file, std::string_view content) {
  std::filesystem::create_directories((folder / file).parent_path());
  io::write_file(folder / file, content);
  return {{"file", file.string()}, {"checksum", checksum(content)}};
}

std::string fetch(const io::Path& folder, const Json& entry) {
  const io::Path path = folder / entry.at("file").get<std::string>();
  std::string content = io::read_file(path);
  if (checksum(content) != entry.at("checksum").get<std::string>()) {
    throw UserError(fmt::format("{} has changed since it was saved, and may not fit the weights",
                                path.string()));
  }
  return content;
}

Json store_sources(const io::Path& folder, const io::Path& within, const Sources& sources) {
  Json entries = Json::array();
  for (const frontend::SourceFile& source : sources) {
    entries.push_back(store(folder, within / source.path, source.text));
  }
  return entries;
}

Sources fetch_sources(const io::Path& folder, const Json& entries) {
  Sources sources;
  for (const Json& entry : entries) sources.push_back({entry.at("file"), fetch(folder, entry)});
  return sources;
}

Run parse_run(const io::Path& folder, const Json& json) {
  check_version(folder / kRunFile, json.at("format").dump());
  const Sources sources = fetch_sources(folder, json.at("spec"));
  if (sources.empty())
    throw UserError(fmt::format("{} lists no spec", (folder / kRunFile).string()));
  Spec spec{{folder / sources[0].path, sources[0].text}};
  spec.settings.library = fetch_sources(folder, json.at("library"));
  json.at("set").get_to(spec.settings.overrides);
  Tokenisers tokenisers;
  for (const auto& item : json.at("vocabularies").items()) {
    const text::Unit unit = text::parse_unit(item.value().at("tokens").get<std::string>());
    tokenisers.emplace(item.key(), text::Tokeniser::load(unit, fetch(folder, item.value())));
  }
  Run run = make_run(std::move(spec), std::move(tokenisers), json.at("max_length"));
  run.target_lengths = {json.at("longest_target"), json.at("target_tokens_per_source_token")};
  json.at("recipe").get_to(run.recipe);
  return run;
}

void write_run(const io::Path& folder, const Run& run) {
  const frontend::Settings& settings = run.spec.settings;
  Json json;
  json["format"] = kFormatVersion;
  json["spec"] = store_sources(folder, kSpecFolder, run.model.sources());
  json["library"] = store_sources(folder, "", *settings.library);
  json["set"] = settings.overrides;
  json["vocabularies"] = Json::object();
  for (const auto& [name, tokeniser] : run.codec.tokenisers) {
    const char* extension = tokeniser.unit() == text::Unit::Subword ? ".spm" : ".vocab";
    Json& entry = json["vocabularies"][name] = store(folder, name + extension, tokeniser.save());
    entry["tokens"] = text::name(tokeniser.unit());
  }
  json["max_length"] = run.codec.max_length;
  json["longest_target"] = run.target_lengths.longest;
  json["target_tokens_per_source_token"] = run.target_lengths.per_source_token;
  json["recipe"] = run.recipe;
  io::write_file(folder / kRunFile,
                 json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

// The files of the run in the folder, whether or not they exist.
std::vector<io::Path> run_files(const io::Path& folder) {
  const io::Path path = folder / kRunFile;
  std::vector<io::Path> files{kCheckpointFile, kModelFile, kHistoryFile};
  try {
    const Json json = exists(path) ? Json::parse(io::read_file(path)) : Json();
    for (const char* list : {"spec", "library", "vocabularies"}) {
      for (const Json& entry : json.is_null() ? json : json.at(list)) {
        files.push_back(io::Path(entry.at("file").get<std::string>()).lexically_normal());
      }
    }
  } catch (const Json::exception&) {
    throw UserError(fmt::format("{} does not describe a run; remove it, or choose another --out",
                                path.string()));
  }
  std::erase_if(files, [](const io::Path& file) {
    return !file.has_filename() || !file.is_relative() || *file.begin() == "..";
  });
  files.emplace_back(kRunFile);
  return files;
}

}  // namespace

Run make_run(Spec spec, Tokenisers tokenisers, std::int64_t max_length) {
  if (!spec.settings.library) spec.settings.library = frontend::builtin_library();
  for (const auto& [name, tokeniser] : tokenisers) {
    spec.settings.vocabulary_sizes[name] = tokeniser.size();
  }
  const frontend::Model model = spec.check();
  return {
      std::move(spec), model, {text_fields(model.interface()), std::move(tokenisers), max_length}};
}

void save_run(const io::Path& folder, Run& run, const Weights* model) {
  const std::vector<io::Path> old_files = run_files(folder);
  const io::Stage stage(folder / kStageFolder);
  write_run(stage.path, run);
  if (model != nullptr) save_model(stage.path, run, *model);
  std::vector<io::Path> new_files = run_files(stage.path);
  std::erase_if(new_files, [&](const io::Path& file) { return !exists(stage.path / file); });
  for (const io::Path& file : new_files) {
    if (exists(folder / file) && std::ranges::count(old_files, file) == 0 &&
        io::read_file(folder / file) != io::read_file(stage.path / file)) {
      throw UserError(
          fmt::format("{} is not part of a run, and would be replaced; choose another --out",
                      (folder / file).string()));
    }
  }

  // Nothing from here on needs room on the disk. The checkpoint is the first to go.
  for (const io::Path& file : old_files) {
    if (std::ranges::count(new_files, file) == 0) remove(folder / file);
  }
  for (const io::Path& file : new_files) io::move_file(stage.path / file, folder / file);
  run.spec.file.path = folder / kSpecFolder / run.model.sources()[0].path;
}

void save_model(const io::Path& folder, const Run& run, const Weights& model) {
  io::TensorFile file;
  model.add_to(file);
  save_tensors(folder / kModelFile, run, std::move(file));
}

Run load_run(const io::Path& folder) {
  const io::Path path = folder / kRunFile;
  if (!std::filesystem::exists(path)) {
    throw UserError(fmt::format("{} is not a folder that `heed train` wrote: it has no {}",
                                folder.string(), kRunFile));
  }
  try {
    return parse_run(folder, Json::parse(io::read_file(path)));
  } catch (const Json::exception& error) {
    throw UserError(fmt::format("{} is damaged: {}", path.string(), error.what()));
  }
}

void save_tensors(const io::Path& path, const Run& run, io::TensorFile file) {
  file.metadata[kFormatKey] = std::to_string(kFormatVersion);
  record_axes(run.interface().axes, file);
  io::write_safetensors(path, file);
}

io::TensorFile load_tensors(const io::Path& path) {
  io::TensorFile file = io::read_safetensors(path);
  const auto version = file.metadata.find(kFormatKey);
  if (version != file.metadata.end()) check_version(path, version->second);
  return file;
}

Trained load_trained(const io::Path& folder) {
  Run run = load_run(folder);
  require_memory(run.interface().parameters, 2);
  Weights weights(run.interface().parameters);
  // The model is written just after the checkpoint, and a run may be killed between the two.
  if (!exists(folder / kModelFile) && exists(folder / kCheckpointFile)) {
    weights.load(load_tensors(folder / kCheckpointFile), "weights.");
  } else {
    weights.load(load_tensors(folder / kModelFile));
  }
  return {std::move(run), std::move(weights)};
}

}  // namespace heed::runtime
