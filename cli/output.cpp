// Writes lines and tables.
#include "cli/output.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "toolkit/inspect/show/labels.h"

namespace heed::cli {
namespace {

void write_line(std::FILE* stream, std::string_view text) {
  fmt::print(stream, "{}{}", text, text.ends_with('\n') ? "" : "\n");
}

}  // namespace

void styled(std::string_view text) { write_line(stdout, text); }

void result(std::string_view text) {
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  terminal ? styled(show::printable_lines(text)) : styled(text);
}

void note(std::string_view text) {
  try {
    write_line(stderr, show::printable_lines(text));
  } catch (const std::system_error&) {
    // A log that cannot be written is no reason to lose a run.
    std::clearerr(stderr);
  }
}

void warn(const std::string& text) { note("warning: " + text); }

void flush() {
  if (std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
  }
}

frontend::Model with_warnings(const frontend::Model& model) {
  if (!model.warnings().empty()) note(model.warnings());
  return model;
}

int terminal_width() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
}

std::string table(const std::vector<std::vector<std::string>>& rows, std::size_t left) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += i < left ? fmt::format("{:<{}}  ", row[i], widths[i])
                       : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

void note_profile(const std::vector<runtime::KernelProfile>& kernels) {
  if (kernels.empty()) return;
  runtime::KernelProfile total{"all kernels"};
  for (const auto& [name, where, seconds, work] : kernels) {
    total.seconds += seconds;
    total.work = {total.work.operations + work.operations, total.work.bytes + work.bytes};
  }
  std::vector<std::vector<std::string>> rows{
      {"kernel", "source", "ms", "share", "GFLOP/s", "GB/s"}};
  const auto add_row = [&](const runtime::KernelProfile& kernel) {
    const auto rate = [&](double amount) {
      return fmt::format("{:.1f}", amount / kernel.seconds / 1e9);
    };
    if (kernel.seconds == 0) return;
    rows.push_back({kernel.name, kernel.where == "<unknown>" ? "" : kernel.where,
                    fmt::format("{:.2f}", kernel.seconds * 1e3),
                    fmt::format("{:.1f}%", 100 * kernel.seconds / total.seconds),
                    rate(kernel.work.operations), rate(kernel.work.bytes)});
  };
  add_row(total);
  for (const runtime::KernelProfile& kernel : kernels) add_row(kernel);
  note(table(rows, 2));
}

}  // namespace heed::cli
