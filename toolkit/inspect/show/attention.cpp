// Finds the tokens along each axis of a watched value, and cuts it into panels.
#include "toolkit/inspect/show/attention.h"

#include <fmt/format.h>

#include <algorithm>

#include "toolkit/data/text/unicode.h"
#include "toolkit/inspect/show/labels.h"

namespace heed::show {
namespace {

using Strings = std::vector<std::string>;
using frontend::Watch;

constexpr std::size_t kLongestLabel = 24;
constexpr std::string_view kPast = "past ";

// How many of the value's axes are lengths. They come first.
std::size_t length_axes(const toolkit::Run& run, const Watch& watch) {
  return std::ranges::count_if(watch.axes, [&](const std::string& axis) {
    return axis.starts_with(kPast) || std::ranges::count(run.interface().lengths, axis) != 0;
  });
}

std::string generated_length(const toolkit::Run& run) {
  return run.interface().task == frontend::Task::Generate
             ? run.interface().lengths[*run.codec.fields[*run.codec.target()].length]
             : "";
}

// Positions stand in for the tokens that are lacking.
Strings numbered(Strings tokens, std::size_t count) {
  while (tokens.size() < count) tokens.push_back(std::to_string(tokens.size()));
  tokens.resize(count);
  return tokens;
}

Strings tokens_along(const toolkit::Run& run, const toolkit::Query& query,
                     const toolkit::Prediction& prediction, const std::string& axis,
                     std::size_t count) {
  Strings tokens;
  if (axis == generated_length(run) || axis == std::string(kPast) + generated_length(run)) {
    tokens = prediction.tokens;
    // An earlier step is known by the token that it read.
    axis.starts_with(kPast) ? tokens.insert(tokens.begin(), "<s>")
                            : tokens.insert(tokens.end(), "</s>");
  }
  for (std::size_t i = 0; tokens.empty() && i < run.codec.fields.size(); ++i) {
    const toolkit::Field& field = run.codec.fields[i];
    if (field.target || field.vocabulary.empty() || !field.length) continue;
    const std::string& length = run.interface().lengths[*field.length];
    if (axis != length && axis != std::string(kPast) + length) continue;
    tokens = run.codec.tokeniser(field).pieces(query.texts[i]);
    if (field.end_mark) tokens.emplace_back("</s>");
  }
  return numbered(std::move(tokens), count);
}

std::string label_of(const std::string& token) {
  const std::string squeezed = text::squeeze(text::repair(token));
  const Strings parts = glyphs(printable(squeezed.empty() ? "␣" : squeezed));
  std::string label;
  for (std::size_t i = 0; i < std::min(parts.size(), kLongestLabel); ++i) label += parts[i];
  return parts.size() > kLongestLabel ? label + "…" : label;
}

// Subwords spell a rare character byte by byte. Returns each token's place among the labels.
std::vector<std::size_t> label_characters(const Strings& tokens, Strings& labels) {
  std::vector<std::size_t> places;
  for (const std::string& token : tokens) {
    const bool continues = !labels.empty() && token.size() == 1 && (token[0] & 0xC0) == 0x80 &&
                           !text::is_utf8(labels.back());
    if (!continues) labels.emplace_back();
    labels.back() += token;
    places.push_back(labels.size() - 1);
  }
  std::ranges::transform(labels, labels.begin(), label_of);
  return places;
}

// For each row, an array of columns and then features.
std::vector<runtime::Tensor> rows_of(const toolkit::Watched& watched, std::size_t lengths) {
  if (watched.stepped || lengths == 1) return watched.arrays;
  const runtime::Tensor& whole = watched.arrays[0];
  std::vector<runtime::Tensor> rows(whole.shape[0]);
  for (std::int64_t row = 0; row < whole.shape[0]; ++row) rows[row] = whole.at(row);
  return rows;
}

HeatMap labelled(const std::string& name, const std::vector<runtime::Tensor>& rows,
                 const Strings& down, const Strings& across) {
  HeatMap map{printable(name)};
  const auto row_at = label_characters(down, map.rows);
  const auto column_at = label_characters(across, map.columns);
  const std::size_t heads = rows[0].size() / rows[0].shape[0];
  for (std::size_t head = 0; head < heads; ++head) {
    Panel panel{heads == 1 ? "" : fmt::format("head {}", head),
                {map.rows.size(), std::vector<double>(map.columns.size())}};
    // Joined columns add up, and joined rows are averaged.
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const auto joined = static_cast<double>(std::ranges::count(row_at, row_at[row]));
      for (std::int64_t column = 0; column < rows[row].shape[0]; ++column)
        panel.weights[row_at[row]][column_at[column]] +=
            rows[row].doubles()[column * heads + head] / joined;
    }
    map.panels.push_back(std::move(panel));
  }
  return map;
}

HeatMap watched_map(const toolkit::Run& run, const toolkit::Query& query,
                    const toolkit::Prediction& prediction, const Watch& watch) {
  const toolkit::Watched& watched = prediction.watched.at(watch.name);
  const std::size_t lengths = length_axes(run, watch);
  const std::vector<runtime::Tensor> rows = rows_of(watched, lengths);
  const bool step_is_second = watched.stepped && watch.axes[0] != generated_length(run);
  const std::string& across = watch.axes[step_is_second ? 0 : lengths - 1];
  const std::string& down = watch.axes[step_is_second ? 1 : 0];
  return labelled(watch.name, rows,
                  lengths == 1 ? Strings{prediction.text}
                               : tokens_along(run, query, prediction, down, rows.size()),
                  tokens_along(run, query, prediction, across, rows.back().shape[0]));
}

}  // namespace

Strings drawable_watches(const toolkit::Run& run, bool all) {
  Strings drawable;
  Strings crossing;
  const std::string step = generated_length(run);
  for (const Watch& watch : run.interface().watches) {
    const std::size_t lengths = length_axes(run, watch);
    const bool stepped = std::ranges::count(watch.axes, step) != 0;
    if (lengths != 2 && (lengths != 1 || stepped)) continue;
    drawable.push_back(watch.name);
    if (stepped && !watch.axes[1].starts_with(kPast)) crossing.push_back(watch.name);
  }
  return all || crossing.empty() ? drawable : crossing;
}

Strings watches_to_draw(const toolkit::Run& run, const Strings& wanted) {
  Strings drawable = drawable_watches(run, true);
  if (drawable.empty()) throw UserError("a plot needs a `watch` on attention weights");
  if (wanted == Strings{"all"}) return drawable;
  for (const std::string& name : wanted) {
    if (std::ranges::count(drawable, name) == 0)
      throw UserError(
          fmt::format("a plot cannot draw `{}`; it can draw {}", name, fmt::join(drawable, ", ")));
  }
  return wanted.empty() ? drawable_watches(run, false) : wanted;
}

HeatMaps heat_maps(const toolkit::Run& run, const toolkit::Query& query,
                   const toolkit::Answer& answer) {
  HeatMaps maps;
  const toolkit::Prediction& prediction = answer.predictions[0];
  for (const Watch& watch : run.interface().watches) {
    const auto found = prediction.watched.find(watch.name);
    if (found != prediction.watched.end() && !found->second.arrays.empty() &&
        std::ranges::count(drawable_watches(run, true), watch.name) != 0)
      maps.push_back(watched_map(run, query, prediction, watch));
  }
  return maps;
}

HeatMap heat_map(const std::string& name, const runtime::Tensor& weights, const Strings& rows,
                 const Strings& columns) {
  const ir::Shape& shape = weights.shape;
  if (shape.size() < 2 || shape.size() > 3 || weights.size() == 0 || std::ssize(rows) > shape[0] ||
      std::ssize(columns) > shape[1]) {
    throw UserError(fmt::format(
        "a heat map is of one example's [rows, columns] or [rows, columns, heads], with no more "
        "labels than that; this is {}, with {} and {} labels",
        runtime::describe(shape), rows.size(), columns.size()));
  }
  const Strings down = rows.empty() ? numbered({}, shape[0]) : rows;
  const Strings across = columns.empty() ? numbered({}, shape[1]) : columns;
  std::vector<runtime::Tensor> kept = rows_of({.arrays = {dense(weights, runtime::DType::F64)}}, 2);
  kept.resize(down.size());
  for (runtime::Tensor& row : kept) row = row.slice(0, 0, std::ssize(across));
  return labelled(name, kept, down, across);
}

}  // namespace heed::show
