// Builds an export's files aside, and then moves them into place.
#include "api/export/export.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "api/export/compile.h"
#include "api/export/dependencies.h"
#include "api/export/embedded.h"
#include "api/export/header.h"
#include "backend/library.h"

namespace heed::exported {
namespace {

namespace fs = std::filesystem;

// Code reaches its data by 32-bit offsets, which leaves room for little under 2 GiB of floats.
constexpr std::int64_t kMostParameters = 500'000'000;
constexpr const char* kNoteFile = "README";

// Other letters would all become underscores, so such a name is left for check_name to refuse.
std::string name_after(const io::Path& folder) {
  const std::string name = fs::absolute(folder / "").lexically_normal().parent_path().filename();
  const bool ascii = std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; });
  return ascii ? to_identifier(name) : name;
}

// `witness` is the file that shows whose `path` is.
void require_replaceable(const io::Path& path, const io::Path& witness) {
  const fs::file_status status = fs::symlink_status(path);
  if (!exists(status)) return;
  if (!is_symlink(status) && is_regular_file(witness) &&
      io::read_file(witness).find(kMark) != std::string::npos)
    return;
  throw UserError(fmt::format(
      "{} is not from `heed export`, and would be replaced; choose another --out or --name",
      path.string()));
}

backend::Library describe_library(Contents contents, const std::string& name,
                                  const Exported& files) {
  contents.objects.push_back(backend::data_object(
      {"heed_image", write_image(std::move(contents.image), kMark), kAlignment},
      {"heed_kernels", contents.kernels}));
  contents.objects.emplace_back(runtime_object());
  const std::set<io::Path> needed = dependencies();
  return {.objects = std::move(contents.objects),
          .exports = exported_functions(name),
          .needed = {needed.begin(), needed.end()},
          .run_path = "$ORIGIN/" + files.dependencies.filename().string(),
          // A sanitizer's functions come from the program that loads the library.
          .complete = std::string_view(HEED_SANITIZE).empty()};
}

void copy_dependencies(const std::vector<std::string>& needed, const io::Path& library,
                       const io::Path& folder) {
  fs::create_directories(folder);
  io::write_file(folder / kNoteFile,
                 fmt::format("{}\nThese are copies of the libraries that {} needs.\n", kMark,
                             library.filename().string()));
  for (const io::Path path : needed) {
    if (!is_language_runtime(path)) io::write_file(folder / path.filename(), io::read_file(path));
  }
}

}  // namespace

Exported export_model(Options options) {
  const toolkit::Trained model = toolkit::load_trained(options.run);
  if (options.name.empty()) options.name = name_after(options.run);
  if (options.out.empty()) options.out = options.run / "export";
  if (options.cpus.empty()) options.cpus = usual_cpus(options.precision);
  const std::string& name = options.name;
  check_name(name);
  if (const auto count = driver::parameter_count(model.run.interface().parameters);
      count > kMostParameters)
    throw UserError(fmt::format("the model has {} parameters, and a library holds at most {}",
                                count, kMostParameters));
  const std::string linker = backend::find_linker();

  Exported files{options.out / ("lib" + name + ".so"), options.out / (name + ".h"),
                 options.out / (name + ".libs")};
  const io::FolderLock lock(options.out);
  require_replaceable(files.library, files.library);
  require_replaceable(files.header, files.header);
  require_replaceable(files.dependencies, files.dependencies / kNoteFile);
  files.replaced = exists(files.library);

  Contents contents = compile(model, options.precision, options.cpus);
  for (const Variant& variant : contents.image.variants) files.cpus.push_back(variant.cpu);
  const backend::Library library = describe_library(std::move(contents), name, files);
  const io::Stage stage(options.out / ".heed-new-export");
  const io::Path linked = fs::absolute(stage.path / files.library.filename());
  fs::create_directories(stage.path);
  backend::link_library(linker, library, linked);

  copy_dependencies(library.needed, files.library, files.dependencies);
  io::write_file(files.header, header_text(name));
  io::sync_file(linked);
  io::move_file(linked, files.library);
  return files;
}

}  // namespace heed::exported
