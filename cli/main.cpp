// The `heed` program. It exits with 0 for success, 2 for the user's mistake and 1 for anything
// else.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <functional>
#include <iostream>
#include <new>

#include "cli/arguments.h"
#include "cli/output.h"
#include "toolkit/train/cluster/launch.h"

namespace {

using namespace heed;

// Otherwise the first file to be opened would take a closed stream's place, and receive its text.
// These are opened the wrong way round, so that using them still fails.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int run_command(int argc, const char* const* argv, toolkit::Cluster& cluster) {
  // Loading libraries keeps the processor busy, so its time so far is the time since launch.
  const auto launched = std::chrono::steady_clock::now() - std::chrono::microseconds(std::clock());
  static_assert(CLOCKS_PER_SEC == 1'000'000);
  // A limit on file sizes then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);

  cluster.require_same("their version of Heed", HEED_VERSION);
  if (!cluster.leads()) std::cout.setstate(std::ios::failbit);  // Help is printed once.
  std::optional<cli::Arguments> arguments = cli::parse_arguments(argc, argv);
  if (!arguments) return 0;
  arguments->launched = launched;
  arguments->cluster = &cluster;
  const int code = arguments->command(*arguments);
  cli::flush();
  return code;
}

toolkit::Exit attempt(const std::function<int()>& action) {
  using namespace std::string_literals;
  try {
    return {action()};
  } catch (const frontend::SpecError& error) {
    return {2, error.what()};
  } catch (const UserError& error) {
    return {2, "error: "s + error.what()};
  } catch (const InternalError& error) {
    return {1, "internal error, which is a bug in Heed: "s + error.what()};
  } catch (const std::bad_alloc&) {
    return {1, "error: out of memory; try a smaller --batch, --beam or --max-length"};
  } catch (const std::exception& error) {
    return {1, "error: "s + error.what()};
  }
}

}  // namespace

int main(int argc, char** argv) {
  fill_closed_streams();
  auto cluster = std::make_unique<toolkit::Cluster>();
  const toolkit::Exit exit = attempt([&] {
    // Ranks join before they read their flags, so that they report even a mistake in those once.
    if (argc > 1 && std::string_view(argv[1]) == "train") cluster = toolkit::join_job();
    return run_command(argc, argv, *cluster);
  });
  const auto [code, message] = cluster->conclude(exit);
  if (cluster->leads() && !message.empty()) cli::note(message);
  return code;
}
