// The `heed` program. It exits with 0 for success, 2 for the user's mistake and 1 for anything
// else.
#include <fmt/core.h>

#include <csignal>
#include <ctime>
#include <new>

#include "cli/arguments.h"
#include "cli/output.h"

namespace {

using namespace heed;

int run_command(int argc, const char* const* argv) {
  // Loading libraries keeps the processor busy, so its time so far is the time since launch.
  const auto launched = std::chrono::steady_clock::now() - std::chrono::microseconds(std::clock());
  static_assert(CLOCKS_PER_SEC == 1'000'000);
  // A limit on file sizes then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);

  std::optional<cli::Arguments> arguments = cli::parse_arguments(argc, argv);
  if (!arguments) return 0;
  arguments->launched = launched;
  const int code = arguments->command(*arguments);
  cli::flush();
  return code;
}

int fail(int code, std::string_view kind, std::string_view message) {
  cli::note(fmt::format("{}{}", kind, message));
  return code;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run_command(argc, argv);
  } catch (const frontend::SpecError& error) {
    return fail(2, "", error.what());
  } catch (const UserError& error) {
    return fail(2, "error: ", error.what());
  } catch (const InternalError& error) {
    return fail(1, "internal error, which is a bug in Heed: ", error.what());
  } catch (const std::bad_alloc&) {
    return fail(1, "error: ", "out of memory; try a smaller --batch, --beam or --max-length");
  } catch (const std::exception& error) {
    return fail(1, "error: ", error.what());
  }
}
