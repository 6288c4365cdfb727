// `heed train`: its progress bar, its reports, and the signals that stop it.
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <utility>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "toolkit/train/cluster/launch.h"

namespace heed::cli {
namespace {

using Clock = std::chrono::steady_clock;
using toolkit::Status;

// A signal handler can reach nothing but a global.
std::atomic<bool> stop_requested{false};

// The first signal asks for a checkpoint; a second of the same kind ends the process at once.
void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // mpirun passes this one on, and does not follow it with a kill.
  sigaction(SIGUSR1, &action, nullptr);
  // A terminal that closes may send this twice. Under nohup it is ignored, and must stay so.
  action.sa_flags = SA_RESTART;
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

// One line of a terminal, redrawn a few times a second.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void draw(const Status& status) {
    constexpr int kCells = 24;
    if (!terminal_ || Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::milliseconds(100);
    std::string text = fmt::format(
        "epoch {} [{:<{}}] {:3.0f}%  step {}  loss {:.3f}  {:.0f} tokens/s", status.epoch,
        std::string(std::lround(status.epoch_share * kCells), '='), kCells,
        100 * status.epoch_share, status.steps, status.train_loss, status.tokens_per_second);
    // A line that wraps cannot be redrawn.
    if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
      text = text.substr(0, size.ws_col - 1);
    }
    std::fprintf(stderr, "\r%s\033[K", text.c_str());
    drawn_ = true;
  }

  void clear() {
    if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool drawn_ = false;
  Clock::time_point next_;
};

std::string validation_text(const Status& status, const char* metric) {
  if (!status.validation) return "";
  const toolkit::Validation& validation = *status.validation;
  return (status.has_perplexity
              ? fmt::format(", valid perplexity {:.3f}", std::exp(validation.loss))
              : fmt::format(", valid loss {:.4f}", validation.loss)) +
         (metric != nullptr ? fmt::format(", {} {:.2f}", metric, validation.metric) : "");
}

std::string report_text(const Status& status, const char* metric) {
  return fmt::format("epoch {}, step {}: loss {:.4f}{}{}, {:.0f} tokens/s", status.epoch,
                     status.steps, status.train_loss, validation_text(status, metric),
                     status.validation && status.best_step == status.steps ? " (best)" : "",
                     status.tokens_per_second);
}

}  // namespace

int train(const Arguments& arguments) {
  const toolkit::TrainOptions& options = arguments.train;
  constexpr std::array<const char*, 4> kMetrics{nullptr, "bleu", "chrf", "exact_match"};
  const char* metric = kMetrics[static_cast<int>(options.metric)];

  // Reports that cannot be written are no reason to lose a run.
  std::signal(SIGPIPE, SIG_IGN);
  bool reports_lost = false;
  const auto print = [&](const std::string& line) {
    try {
      if (reports_lost) return;
      result(line);
      flush();
    } catch (const std::system_error& error) {
      reports_lost = true;
      note(fmt::format("error: {}; the model is saved all the same", error.what()));
    }
  };
  ProgressBar bar;
  std::optional<double> first_step_seconds;
  const toolkit::Monitor monitor{
      .note = {[&](const std::string& text, bool) {
        bar.clear();
        note(text);
      }},
      .started = catch_stop_signals,
      .interrupted = [] { return stop_requested.load(); },
      .stepped =
          [&](const Status& status) {
            const std::chrono::duration<double> age = Clock::now() - arguments.launched;
            first_step_seconds = first_step_seconds.value_or(age.count());
            bar.draw(status);
          },
      .reported =
          [&](const Status& status) {
            bar.clear();
            arguments.json ? print(to_json(status, metric)) : note(report_text(status, metric));
          }};
  toolkit::Cluster& cluster = *arguments.cluster;
  cluster.require_same("their spec", arguments.spec);
  CompileOptions machine = arguments.machine;
  machine.threads = toolkit::share_cores(cluster, machine.threads, note);
  driver::Engine engine(machine, arguments.profile);
  const driver::Spec spec = cluster.leads() ? arguments.read_spec()
                                            : driver::Spec{{}, {.overrides = arguments.overrides}};
  const toolkit::Outcome outcome = toolkit::train(spec, options, engine, monitor, cluster);
  if (!cluster.leads()) return 0;

  const Status& status = outcome.status;
  bar.clear();
  note_profile(engine.profile());
  if (cluster.size() > 1) {
    note(fmt::format("rank 0 spent {:.1f}% of its steps waiting", 100 * status.waiting_share));
  }
  if (arguments.json) {
    print(to_json(outcome, metric, first_step_seconds));
  } else if (!outcome.interrupted) {
    print(fmt::format("trained for {} steps; {} holds the model of step {}{}", status.steps,
                      options.out, status.best_step, validation_text(status, metric)));
  }
  if (!outcome.interrupted) return reports_lost ? 1 : 0;
  note(fmt::format("interrupted after step {}, and saved; add --resume to continue", status.steps));
  return 1;
}

}  // namespace heed::cli
