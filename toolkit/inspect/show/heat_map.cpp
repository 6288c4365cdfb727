// Draws heat maps, as SVG and in a terminal's cells.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "toolkit/inspect/show/attention.h"
#include "toolkit/inspect/show/labels.h"

namespace heed::show {
namespace {

using Strings = std::vector<std::string>;

int widest(const Strings& labels) {
  int width = 0;
  for (const std::string& label : labels) width = std::max(width, display_width(label));
  return width;
}

double shade(double weight) { return weight > 0 ? std::min(weight, 1.0) : 0; }

// In pixels. A font's widths are unknown here, so labels get room for wide letters.
struct PanelSize {
  static constexpr int kLetter = 8;

  explicit PanelSize(const HeatMap& map)
      : cell(map.panels.size() > 1 ? 17 : 24),
        slanted(widest(map.columns) > 2),
        left(widest(map.rows) * kLetter + 12),
        top((slanted ? widest(map.columns) * kLetter * 7 / 8 : 8) +
            (map.panels.size() > 1 ? 30 : 14)),
        width(left + cell * static_cast<int>(map.columns.size()) + (slanted ? 30 : 12)),
        height(top + cell * static_cast<int>(map.rows.size()) + 16) {}

  int cell;
  bool slanted;
  int left, top, width, height;
};

std::string svg_panel(const HeatMap& map, const Panel& panel, const PanelSize& size) {
  const int cell = size.cell;
  std::string out = fmt::format(
      R"(<text class="head" y="{}">{}</text><rect class="ground" width="{}" height="{}"/>)",
      12 - size.top, panel.title, cell * map.columns.size(), cell * map.rows.size());
  for (int x = 0; x < map.columns.size(); ++x) {
    const bool slanted = display_width(map.columns[x]) > 2;
    out += fmt::format(R"svg(<text class="column" transform="translate({} -7){}">{}</text>)svg",
                       x * cell + cell / 2 + (slanted ? 3 : 0),
                       slanted ? " rotate(-60)" : R"(" text-anchor="middle)",
                       escape_xml(map.columns[x]));
  }
  for (int y = 0; y < map.rows.size(); ++y) {
    out += fmt::format("\n<text class=\"row\" x=\"-7\" y=\"{}\">{}</text>", y * cell + cell / 2 + 4,
                       escape_xml(map.rows[y]));
    for (int x = 0; x < map.columns.size(); ++x) {
      const double weight = panel.weights[y][x];
      if (shade(weight) < 0.005) continue;
      out += fmt::format(
          R"(<rect class="cell" x="{}" y="{}" width="{}" height="{}" fill-opacity="{:.3f}"><title>{} ← {}: {:.2f}</title></rect>)",
          x * cell, y * cell, cell - 1, cell - 1, shade(weight), escape_xml(map.rows[y]),
          escape_xml(map.columns[x]), weight);
    }
  }
  return out;
}

std::string terminal_cell(double weight, bool colour) {
  constexpr std::array kShades{"· ", "░░", "▒▒", "▓▓", "██"};
  constexpr std::array kColours{235, 17, 18, 19, 26, 32, 38, 44, 86, 159, 231};
  if (colour)
    return fmt::format("\033[48;5;{}m  \033[0m", kColours[std::lround(shade(weight) * 10)]);
  return kShades[std::lround(shade(weight) * 4)];
}

// A column is two cells wide, so any character fits, and its label reads downwards.
Strings terminal_panel(const HeatMap& map, const Panel& panel, bool colour) {
  std::vector<Strings> labels;
  std::size_t height = 0;
  for (const std::string& label : map.columns)
    height = std::max(height, labels.emplace_back(glyphs(label)).size());
  Strings lines;
  if (!panel.title.empty())
    lines.push_back(fmt::format("{:<{}.{}}", panel.title, 2 * labels.size(), 2 * labels.size()));
  for (std::size_t above = height; above > 0; --above) {
    std::string& line = lines.emplace_back();
    for (const Strings& label : labels) {
      const std::string glyph = above <= label.size() ? label[label.size() - above] : "";
      line += glyph + std::string(2 - display_width(glyph), ' ');
    }
  }
  for (const std::vector<double>& row : panel.weights) {
    std::string& line = lines.emplace_back();
    for (const double weight : row) line += terminal_cell(weight, colour);
  }
  return lines;
}

}  // namespace

std::string to_svg(const HeatMaps& maps) {
  constexpr int kMargin = 16;
  constexpr int kAcross = 4;
  std::string body;
  int width = 260;
  int y = kMargin;
  for (const HeatMap& map : maps) {
    body += fmt::format("<text class=\"name\" x=\"{}\" y=\"{}\">{}</text>\n", kMargin, y + 12,
                        escape_xml(map.name));
    y += 22;
    const PanelSize size(map);
    for (int i = 0; i < map.panels.size(); ++i) {
      const int x = kMargin + i % kAcross * size.width;
      body += fmt::format("<g class=\"panel{}\" transform=\"translate({} {})\">{}</g>\n",
                          map.panels.size() > 1 ? " small" : "", x + size.left, y + size.top,
                          svg_panel(map, map.panels[i], size));
      width = std::max(width, x + size.width + kMargin);
      if (i % kAcross == kAcross - 1 || i + 1 == map.panels.size()) y += size.height;
    }
  }
  body += fmt::format(
      R"svg(<g transform="translate({} {})"><text class="head" y="9">weight 0</text><text class="head" x="172" y="9">1</text><rect class="ground" x="56" width="110" height="10"/>)svg",
      kMargin, y);
  for (int i = 1; i <= 10; ++i)
    body += fmt::format(R"(<rect class="key" x="{}" width="10" height="10" fill-opacity="{}"/>)",
                        56 + 10 * i, i / 10.0);
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"heat\" width=\"{0}\" height=\"{1}\" "
      "viewBox=\"0 0 {0} {1}\">\n<style>{2}</style>\n<rect class=\"paper\" width=\"{0}\" "
      "height=\"{1}\" rx=\"8\"/>\n{3}</g>\n</svg>\n",
      width, y + 10 + kMargin, asset("heat.css"), body);
}

std::string to_terminal(const HeatMaps& maps, int columns, bool colour) {
  std::string out;
  for (const HeatMap& map : maps) {
    const int margin = widest(map.rows);
    const std::size_t across =
        std::max<std::int64_t>(1, (columns - margin) / (2 * std::ssize(map.columns) + 2));
    out += "\n" + printable(map.name) + "\n";
    for (std::size_t first = 0; first < map.panels.size(); first += across) {
      std::vector<Strings> panels;
      for (std::size_t i = first; i < std::min(first + across, map.panels.size()); ++i)
        panels.push_back(terminal_panel(map, map.panels[i], colour));
      const std::size_t heading = panels[0].size() - map.rows.size();
      for (std::size_t y = 0; y < panels[0].size(); ++y) {
        const std::string label = y < heading ? "" : map.rows[y - heading];
        out += std::string(margin - display_width(label), ' ') + label;
        for (const Strings& panel : panels) out += "  " + panel[y];
        out.erase(out.find_last_not_of(' ') + 1) += '\n';
      }
    }
  }
  return out;
}

}  // namespace heed::show
