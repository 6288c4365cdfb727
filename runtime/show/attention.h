// What a model looked at while it answered a line, and two ways to draw it.
#pragma once

#include <string>
#include <vector>

#include "runtime/infer/predictor.h"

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
std::vector<std::string> drawable_watches(const runtime::Run& run, bool all);

HeatMaps heat_maps(const runtime::Run& run, const runtime::Query& query,
                   const runtime::Answer& answer);

std::string to_svg(const HeatMaps& maps);
std::string to_terminal(const HeatMaps& maps, int columns, bool colour);

}  // namespace heed::show
