// What a model looked at while it answered a line, and two ways to draw it.
#pragma once

#include <string>
#include <vector>

#include "toolkit/decode/translator.h"
#include "toolkit/runs/run_directory.h"

namespace heed::show {

struct Panel {
  std::string title;
  std::vector<std::vector<double>> weights;  // By row, then column.
};

// One watched value, with a panel for each head. Its labels are printable.
struct HeatMap {
  std::string name;
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  std::vector<Panel> panels;
};

using HeatMaps = std::vector<HeatMap>;

// The watched values that can be drawn. Unless `all`, only the attention of the output over the
// input, if there is any.
std::vector<std::string> drawable_watches(const toolkit::Run& run, bool all);

// The `wanted` ones: by default the attention over the input, and for "all" all that can be drawn.
// Throws UserError if there are none, or one cannot be drawn.
std::vector<std::string> watches_to_draw(const toolkit::Run& run,
                                         const std::vector<std::string>& wanted);

HeatMaps heat_maps(const toolkit::Run& run, const toolkit::Query& query,
                   const toolkit::Answer& answer);

// Of an array of rows, columns and perhaps heads. Where labels are given, the rows or columns
// beyond them are padding. Throws UserError for another shape, or too many labels.
HeatMap heat_map(const std::string& name, const runtime::Tensor& weights,
                 const std::vector<std::string>& rows, const std::vector<std::string>& columns);

std::string to_svg(const HeatMaps& maps);
std::string to_terminal(const HeatMaps& maps, int columns, bool colour);

}  // namespace heed::show
