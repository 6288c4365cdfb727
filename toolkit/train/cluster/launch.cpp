// Recognises launchers by their variables, loads the MPI plugin, and divides cores among ranks.
#include "toolkit/train/cluster/launch.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <future>
#include <map>
#include <utility>

#include "ir/error.h"
#include "runtime/thread_pool.h"

namespace heed::toolkit {
namespace {

constexpr const char* kOpenMpiSize = "OMPI_COMM_WORLD_SIZE";
// The variables in which launchers give the number of processes.
constexpr std::array<std::pair<const char*, const char*>, 5> kLaunchers{{
    {kOpenMpiSize, "mpirun"},
    {"WORLD_SIZE", "torchrun, or a launcher like it,"},
    {"LOCAL_WORLD_SIZE", "torchrun"},
    {"SLURM_STEP_NUM_TASKS", "srun"},
    {"PMI_SIZE", "another MPI's launcher"},
}};

long processes(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? 0 : std::strtol(value, nullptr, 10);
}

std::unique_ptr<Transport> load_transport() {
  const std::filesystem::path path =
      (std::filesystem::read_symlink("/proc/self/exe").parent_path() / HEED_MPI_PLUGIN)
          .lexically_normal();
  // Global, for the sake of the plugins that MPI loads in turn.
  void* plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = plugin == nullptr ? nullptr : dlsym(plugin, "heed_mpi_transport");
  if (entry == nullptr) {
    throw UserError(
        fmt::format("mpirun started {} ranks, but Heed cannot use MPI on {}: {}; that needs Open "
                    "MPI's library, and a Heed that was built with its headers",
                    processes(kOpenMpiSize), host_name(), dlerror()));
  }
  return std::unique_ptr<Transport>(reinterpret_cast<decltype(&heed_mpi_transport)>(entry)());
}

// Where a rank may run.
struct Seat {
  cpu_set_t cores;
  int unbound_cores;  // How many it would have without mpirun's binding.
};

Seat own_seat() {
  Seat seat{};
  sched_getaffinity(0, sizeof seat.cores, &seat.cores);
  // A thread that asks for every core is given those that its container allows.
  seat.unbound_cores = std::async(std::launch::async, [] {
                         cpu_set_t every;
                         std::memset(&every, 0xFF, sizeof every);
                         sched_setaffinity(0, sizeof every, &every);
                         return runtime::available_cores();
                       }).get();
  return seat;
}

// What the ranks of one machine have and use.
struct Host {
  cpu_set_t cores{};
  int unbound_cores = 0;
  int ranks = 0;
  int threads = 0;
};

}  // namespace

void require_alone() {
  for (const auto& [variable, launcher] : kLaunchers) {
    if (processes(variable) == 0) continue;
    // The first that is set is the innermost: mpirun may itself run under srun.
    if (processes(variable) == 1) return;
    throw UserError(fmt::format(
        "{} started {} processes, but only the command `heed train` under Open MPI's mpirun trains "
        "on several; if each is meant to train a model of its own, unset {}",
        launcher, processes(variable), variable));
  }
}

std::unique_ptr<Cluster> join_job() {
  if (processes(kOpenMpiSize) <= 1) {
    require_alone();
    return std::make_unique<Cluster>();
  }
  return std::make_unique<Cluster>(load_transport(), std::getenv("HEED_NO_OVERLAP") == nullptr);
}

int share_cores(Cluster& cluster, int asked, const std::function<void(const std::string&)>& note) {
  if (processes(kOpenMpiSize) == 0) return asked;
  const std::vector<std::string> names = cluster.gather(host_name());
  const std::vector<Seat> seats = cluster.gather(own_seat());
  const cpu_set_t& mine = seats[cluster.rank()].cores;
  int sharers = 0;
  for (int rank = 0; rank < cluster.size(); ++rank) {
    cpu_set_t common;
    CPU_AND(&common, &mine, &seats[rank].cores);
    if (names[rank] == names[cluster.rank()] && CPU_COUNT(&common) > 0) ++sharers;
  }
  const std::vector<int> threads =
      cluster.gather(asked == runtime::available_cores() ? std::max(asked / sharers, 1) : asked);

  std::map<std::string, Host> hosts;
  for (int rank = 0; rank < cluster.size(); ++rank) {
    Host& host = hosts[names[rank]];
    CPU_OR(&host.cores, &host.cores, &seats[rank].cores);
    host.unbound_cores = seats[rank].unbound_cores;
    host.threads += threads[rank];
    ++host.ranks;
  }
  const auto count = [](int n, const char* noun) {
    return fmt::format("{} {}{}", n, noun, n == 1 ? "" : "s");
  };
  for (const auto& [name, host] : hosts) {
    if (!cluster.leads()) break;
    const int cores = CPU_COUNT(&host.cores);
    note(fmt::format("{}: {}, with {} on {}", name, count(host.ranks, "rank"),
                     count(host.threads, "thread"), count(cores, "core")));
    if (cores < host.unbound_cores) {
      note(fmt::format("warning: {} has {} cores; to use them all, give mpirun --bind-to none",
                       name, host.unbound_cores));
    }
  }
  return threads[cluster.rank()];
}

}  // namespace heed::toolkit
