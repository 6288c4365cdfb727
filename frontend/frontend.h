// The front end: a spec's text in, a checked model and its graphs out.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/error.h"
#include "ir/graph.h"

namespace heed::frontend {

// Lines and columns count from 1, columns in bytes. The end is just past the last byte.
struct Place {
  std::string file;
  int line = 0;
  int column = 0;
  int end_line = 0;
  int end_column = 0;
};

// A diagnostic, for a program to read.
struct Finding {
  bool warning = false;
  std::optional<Place> where;
  std::string message;
  std::vector<std::pair<std::string, std::optional<Place>>> notes;
  std::string advice;
};

// A loop over a length as it was written, which the graph does not record.
struct WrittenLoop {
  ir::IndexId index = 0;
  std::vector<ir::Location> contents;  // Of the nodes made within it.
};

// Its message is the rendered diagnostics, ready to print as they are.
class SpecError : public UserError {
 public:
  SpecError(const std::string& rendered, std::vector<Finding> findings)
      : UserError(rendered), findings(std::move(findings)) {}

  std::vector<Finding> findings;
};

struct SourceFile {
  std::string path;
  std::string text;
};

struct Settings {
  std::vector<std::pair<std::string, std::string>> overrides;  // From --set NAME=VALUE.
  // Sizes of `vocab` and `labels` axes, from the data. They win over `overrides`.
  std::map<std::string, std::int64_t> vocabulary_sizes;
  // If given, axis sizes follow these; a missing or misshapen weight is an error.
  std::optional<std::map<std::string, ir::Shape>> weight_shapes;
  // If given, stands in for the built-in library, so that a saved run never changes its meaning.
  std::optional<std::vector<SourceFile>> library;
  // These stand in for files that the spec imports. They are named as by Model::sources.
  std::vector<SourceFile> imports;
  std::string function;  // If given, the entry is this function or layer, not the spec's model.
};

struct Initialiser {
  enum class Kind : std::uint8_t { Constant, Uniform, Normal };
  Kind kind = Kind::Constant;
  double first = 0;   // The constant, the lower bound or the mean.
  double second = 0;  // The upper bound or the standard deviation.
};

struct Parameter {
  std::string name;
  ir::Shape shape;
  std::string axes;  // As in "[3 * Hidden, Embed]".
  Initialiser initialiser;
  bool frozen = false;
};

struct Vocabulary {
  std::string name;
  std::int64_t size = 0;
  bool special_ids = true;  // False for `labels`.
};

struct Input {
  std::string name;
  std::vector<int> lengths;  // Its leading axes, as positions in Interface::lengths.
  ir::Shape shape;           // Its other axes.
  std::string vocabulary;    // Empty for floats.
};

// A value that the spec names with `watch`.
struct Watch {
  std::string name;               // With its path, as in "attention.weight".
  std::vector<std::string> axes;  // Those of its array: its loops' and its own, lengths first.
};

enum class Task : std::uint8_t { Generate, Classify, Tag, Loss, Function };

struct Interface {
  std::string name;
  Task task = Task::Generate;
  std::string target;                // The input that is generated or predicted, if any.
  std::vector<std::string> lengths;  // The same as Graph::lengths, in every mode.
  std::vector<Input> inputs;
  std::vector<Vocabulary> vocabularies;
  std::vector<Parameter> parameters;
  std::vector<Watch> watches;
  std::map<std::string, std::int64_t> axes;  // Vocabularies included.
  std::map<std::string, double> constants;
};

// Graphs describe one example. Their Input nodes are named as the model's inputs are.
//
//   Train    dropout and the forcing coin; totals `loss` and `cross_entropy` (the loss without
//            smoothing or added terms)
//   Run      the same without dropout
//   Score    no dropout, always forced; the same totals, and `logits`
//   Predict  no target input; `logits`. For Task::Generate the graph is stepped along the target's
//            length, and has an I32 input `previous` and an I32 output `best`, the argmax.
//
// A Task::Loss has no logits, and its `cross_entropy` is 0. In every mode a Task::Function has the
// output `result` (`result.0`, ... for a tuple) and the total `loss`, the sum of their elements.
// If it has `loss +=` terms, they are in `loss`, and by themselves in the total `loss.added`.
enum class Mode : std::uint8_t { Train, Run, Score, Predict };

class Model {
 public:
  // Checks the spec. Throws SpecError, or UserError for bad settings.
  Model(const SourceFile& spec, const Settings& settings);

  const Interface& interface() const;
  // The spec, then the files that it imports, by their paths relative to the spec's folder.
  const std::vector<SourceFile>& sources() const;
  // Rendered; empty if there are none.
  const std::string& warnings() const;
  const std::vector<Finding>& findings() const;
  // Adds an output `watch.NAME` for each name in `watched`. Throws UserError for an unknown one.
  // With `logits`, Train and Run have that output too.
  ir::Graph graph(Mode mode, const std::vector<std::string>& watched = {},
                  bool logits = false) const;
  std::vector<WrittenLoop> loops(Mode mode) const;

 private:
  struct Checked;
  std::shared_ptr<const Checked> checked_;
};

// Throws UserError if the file cannot be read or is too large.
SourceFile read_source(const std::string& path);

std::vector<SourceFile> builtin_library();

}  // namespace heed::frontend
