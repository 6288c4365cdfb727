// Checking a spec, describing it, and printing its IR.

#include "api/python/bindings.h"
#include "driver/compile.h"
#include "frontend/shipped.h"
#include "toolkit/flags/tables.h"
#include "toolkit/inspect/show/attention.h"
#include "toolkit/inspect/show/listing.h"
#include "toolkit/runs/run_directory.h"

namespace heed::python {
namespace {

Checked check(const std::string& path, const std::optional<std::string>& text,
              const std::string& function, const Options& options, const io::TensorFile* weights) {
  driver::Spec spec{source_of(path, text), {.function = function}};
  flags::Flags table;
  flags::set_flag(table, spec.settings.overrides);
  table.apply(to_settings(options));
  if (weights != nullptr) spec = toolkit::fitted_to(std::move(spec), *weights);
  return {spec, spec.check()};
}

// The sources and the library, each as paths with texts; the function; and the settings.
using Files = std::vector<std::pair<std::string, nb::bytes>>;
using Pickle = std::tuple<Files, Files, std::string, flags::Assignments>;
using Sources = std::vector<frontend::SourceFile>;

Files to_files(const Sources& sources) {
  Files files;
  for (const auto& [path, text] : sources)
    files.emplace_back(path, nb::bytes(text.data(), text.size()));
  return files;
}

Sources to_sources(const Files& files) {
  Sources sources;
  for (const auto& [path, text] : files) sources.push_back({path, {text.c_str(), text.size()}});
  return sources;
}

Pickle pickle(const Checked& self) {
  const frontend::Settings& settings = self.spec.settings;
  flags::Assignments overrides = settings.overrides;
  for (const auto& [name, size] : self.model.interface().axes)
    overrides.emplace_back(name, std::to_string(size));
  return {to_files(self.model.sources()),
          to_files(settings.library.value_or(frontend::builtin_library())), settings.function,
          overrides};
}

void unpickle(Checked* self, const Pickle& state) {
  const auto& [files, library, function, overrides] = state;
  const Sources sources = to_sources(files);
  const driver::Spec spec{sources.at(0),
                          {.overrides = overrides,
                           .library = to_sources(library),
                           .imports = sources,
                           .function = function}};
  new (self) Checked{spec, spec.check()};
}

nb::dict describe(const Checked& checked) {
  const frontend::Interface& interface = checked.model.interface();
  nb::list inputs;
  for (const frontend::Input& input : interface.inputs) {
    Strings lengths;
    for (const int length : input.lengths) lengths.push_back(interface.lengths[length]);
    inputs.append(nb::make_tuple(input.name, lengths, input.shape, input.vocabulary));
  }
  nb::list parameters;
  for (const frontend::Parameter& each : interface.parameters)
    parameters.append(nb::make_tuple(each.name, each.shape, each.axes, each.frozen));
  nb::dict watches;
  for (const frontend::Watch& watch : interface.watches) watches[watch.name.c_str()] = watch.axes;
  nb::dict about;
  about["name"] = interface.name;
  about["target"] = interface.target;
  about["is_function"] = interface.task == frontend::Task::Function;
  about["inputs"] = inputs;
  about["parameters"] = parameters;
  about["watches"] = watches;
  about["axes"] = interface.axes;
  about["constants"] = interface.constants;
  about["warnings"] = checked.model.warnings();
  return about;
}

std::string ir_text(const Checked& checked, const Options& options) {
  show::ListingOptions listing;
  CompileOptions machine = driver::usual_options();
  flags::Flags table;
  flags::mode_flag(table, listing);
  flags::disable_flag(table, listing);
  flags::listing_flags(table, listing, true);
  flags::machine_flags(table, machine);
  table.apply(to_settings(options));
  return show::listing(show::stages_to_list(checked.model, listing, machine), listing, machine,
                       &checked.model);
}

}  // namespace

frontend::SourceFile source_of(const std::string& path, const std::optional<std::string>& text) {
  return text ? frontend::SourceFile{path, *text} : frontend::find_spec(path);
}

nb::list to_python(const std::vector<frontend::Finding>& findings) {
  nb::list list;
  for (const frontend::Finding& finding : findings) {
    const frontend::Place at = finding.where.value_or(frontend::Place{});
    Strings notes;
    for (const auto& note : finding.notes) notes.push_back(note.first);
    list.append(nb::make_tuple(finding.warning ? "warning" : "error", finding.message, at.file,
                               at.line, at.column, notes, finding.advice));
  }
  return list;
}

void bind_spec(nb::module_& module) {
  const nb::call_guard<ReleasedGil> released;
  nb::class_<io::TensorFile>(module, "TensorFile")
      .def_static(
          "read", [](const std::string& path) { return toolkit::load_tensors(path); }, released)
      .def_static("of", [](const nb::dict& arrays) { return io::TensorFile{to_tensors(arrays)}; })
      .def("names", [](const io::TensorFile& file) {
        Strings names;
        for (const auto& tensor : file.tensors) names.push_back(tensor.first);
        return names;
      });
  nb::class_<Checked>(module, "Spec")
      .def_static("check", check, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
                  nb::arg().none(), released)
      .def("describe", describe)
      .def("__getstate__", pickle)
      .def("__setstate__", unpickle)
      .def("ir", ir_text, released);
  module.def("heat_map", [](const std::string& name, nb::handle weights, const Strings& rows,
                            const Strings& columns) {
    return show::to_svg({show::heat_map(name, to_tensor(weights, name), rows, columns)});
  });
}

}  // namespace heed::python
