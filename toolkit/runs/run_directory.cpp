// Saves and loads a run: run.json, and the spec, library and vocabulary files that it lists.
#include "toolkit/runs/run_directory.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "toolkit/data/io/checksum.h"
#include "toolkit/runs/migration.h"

namespace heed::toolkit {
namespace {

using Json = nlohmann::json;
using Sources = std::vector<frontend::SourceFile>;

constexpr const char* kSpecFolder = "spec";
constexpr const char* kStageFolder = ".heed-new-run";
constexpr const char* kReadyFolder = ".heed-whole-run";
constexpr const char* kFormatKey = "heed.format";

void check_version(const io::Path& path, const std::string& version) {
  if (version == "1" || version == std::to_string(kFormatVersion)) return;
  throw UserError(fmt::format("{} has format version {}, but this Heed reads versions 1 to {}",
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

Run parse_run(const io::Path& folder, Json json) {
  check_version(folder / kRunFile, json.at("format").dump());
  if (json.at("format") == 1) migrate_from_format_1(json);
  const Sources sources = fetch_sources(folder, json.at("spec"));
  if (sources.empty())
    throw UserError(fmt::format("{} lists no spec", (folder / kRunFile).string()));
  driver::Spec spec{{folder / sources[0].path, sources[0].text}};
  spec.settings.library = fetch_sources(folder, json.at("library"));
  json.at("set").get_to(spec.settings.overrides);
  Tokenisers tokenisers;
  for (const auto& item : json.at("vocabularies").items()) {
    const text::Unit unit = text::parse_unit(item.value().at("tokens").get<std::string>());
    const auto spaces =
        item.value().at("white_space") == "kept" ? text::Spaces::Kept : text::Spaces::Squeezed;
    tokenisers.emplace(item.key(),
                       text::Tokeniser::load(unit, fetch(folder, item.value()), spaces));
  }
  Run run = make_run(std::move(spec), std::move(tokenisers), json.at("max_length"));
  run.target_lengths = {json.at("longest_target"), json.at("target_tokens_per_source_token")};
  for (const auto& item : json.at("recipe").items()) run.recipe[item.key()] = item.value().dump();
  run.codec.window = json.at("window");
  json.at("columns").get_to(run.columns);
  json.at("titles").get_to(run.titles);
  run.format = json.at("format");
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
    entry["white_space"] = tokeniser.spaces() == text::Spaces::Kept ? "kept" : "squeezed";
  }
  json["max_length"] = run.codec.max_length;
  json["longest_target"] = run.target_lengths.longest;
  json["target_tokens_per_source_token"] = run.target_lengths.per_source_token;
  json["window"] = run.codec.window;
  json["columns"] = run.columns;
  json["titles"] = run.titles;
  json["recipe"] = Json::object();
  for (const auto& [flag, value] : run.recipe) json["recipe"][flag] = Json::parse(value);
  io::write_file(folder / kRunFile,
                 json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

// A folder that is gone when this is, with a new run that may replace the one in `folder`.
class StagedRun {
 public:
  StagedRun(const io::Path& folder, const Run& run) : stage_(folder / kStageFolder) {
    const std::vector<io::Path> old_files = run_files(folder);
    write_run(path(), run);
    for (const io::Path& file : run_files(path())) {
      if (!exists(folder / file) || std::ranges::count(old_files, file) != 0) continue;
      if (exists(path() / file) && io::read_file(folder / file) == io::read_file(path() / file))
        continue;
      throw UserError(
          fmt::format("{} is not part of a run, and would be replaced; choose another --out",
                      (folder / file).string()));
    }
  }

  const io::Path& path() const { return stage_.path; }

 private:
  io::Stage stage_;
};

}  // namespace

std::vector<io::Path> run_files(const io::Path& folder) {
  const io::Path path = folder / kRunFile;
  if (std::error_code ignored; !exists(path, ignored)) return {};
  std::vector<io::Path> files{kCheckpointFile, kModelFile, kHistoryFile};
  try {
    const Json json = Json::parse(io::read_file(path));
    for (const char* list : {"spec", "library", "vocabularies"}) {
      for (const Json& entry : json.at(list)) {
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

bool is_run_file(const io::Path& path) {
  std::error_code ignored;
  for (const io::Path& way :
       {absolute(path), weakly_canonical(absolute(io::follow_links(path)), ignored)}) {
    for (io::Path folder = way.lexically_normal(); folder.has_relative_path();) {
      folder = folder.parent_path();
      try {
        for (const io::Path& file : run_files(folder)) {
          if (folder / file == way.lexically_normal()) return true;
        }
      } catch (const UserError&) {
        continue;  // It is another program's run.json.
      }
    }
  }
  return false;
}

bool holds_model(const io::Path& folder) {
  return exists(folder / kModelFile) || exists(folder / kCheckpointFile);
}

Run make_run(driver::Spec spec, Tokenisers tokenisers, std::int64_t max_length) {
  if (!spec.settings.library) spec.settings.library = frontend::builtin_library();
  for (const auto& [name, tokeniser] : tokenisers) {
    spec.settings.vocabulary_sizes[name] = tokeniser.size();
  }
  const frontend::Model model = spec.check();
  // A ramp checks the spec again, when its files may have been edited.
  spec.settings.imports = model.sources();
  return {
      std::move(spec), model, {text_fields(model.interface()), std::move(tokenisers), max_length}};
}

void require_replaceable(const io::Path& folder, const Run& run) {
  const StagedRun trial(folder, run);
}

// Each step can be repeated, and none needs room on the disk. run.json is the last to move.
void finish_saving(const io::Path& folder) {
  const io::Path ready = folder / kReadyFolder;
  const std::vector<io::Path> new_files = run_files(ready);
  if (!new_files.empty()) {
    for (const io::Path& file : run_files(folder)) {
      if (file == kCheckpointFile || file == kHistoryFile ||
          std::ranges::count(new_files, file) == 0)
        remove(folder / file);
    }
  }
  for (const io::Path& file : new_files) {
    if (exists(ready / file)) io::move_file(ready / file, folder / file);
  }
  remove_all(ready);
}

void save_run(const io::Path& folder, const Run& run, const runtime::Tensors* model) {
  finish_saving(folder);
  const StagedRun staged(folder, run);
  if (model != nullptr) save_model(staged.path(), run, *model);
  io::move_file(staged.path(), folder / kReadyFolder);
  finish_saving(folder);
}

void save_model(const io::Path& folder, const Run& run, const runtime::Tensors& model) {
  save_tensors(folder / kModelFile, run, {model});
}

Run load_run(const io::Path& folder) {
  if (std::error_code ignored; exists(folder / kReadyFolder / kRunFile, ignored)) {
    const io::FolderLock lock(folder);
    finish_saving(folder);
  }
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
  io::write_safetensors(path, file, io::Links::Replace);
}

io::TensorFile load_tensors(const io::Path& path) {
  io::TensorFile file = io::read_safetensors(path);
  const auto version = file.metadata.find(kFormatKey);
  if (version != file.metadata.end()) check_version(path, version->second);
  return file;
}

Trained load_trained(const io::Path& folder) {
  Run run = load_run(folder);
  // The model is written just after the checkpoint, and a run may be killed between the two.
  const bool killed = !exists(folder / kModelFile) && exists(folder / kCheckpointFile);
  const runtime::Tensors values = saved_values(
      run.interface().parameters, load_tensors(folder / (killed ? kCheckpointFile : kModelFile)),
      killed ? "weights." : "");
  return {std::move(run), std::make_shared<runtime::WeightStore>(values)};
}

}  // namespace heed::toolkit
