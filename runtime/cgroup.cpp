// Follows cgroups(7), and proc(5) on mountinfo.
#include "runtime/cgroup.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

namespace heed::runtime {
namespace {

namespace fs = std::filesystem;

// Where there is no limit, the files hold `max`, -1 or a huge number.
void tighten(CgroupLimits& limits, const fs::path& group) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    if (double bytes = 0; std::ifstream(group / file) >> bytes)
      limits.bytes = std::min(limits.bytes, bytes);
  }
  double quota = 0;
  double period = 0;
  const bool found = std::ifstream(group / "cpu.max") >> quota >> period ||
                     (std::ifstream(group / "cpu.cfs_quota_us") >> quota &&
                      std::ifstream(group / "cpu.cfs_period_us") >> period);
  if (found && quota > 0) limits.cores = std::min(limits.cores, quota / period);
}

// A mount shows its hierarchy from some group down; in a container, often from the container's.
void tighten_along(CgroupLimits& limits, const fs::path& root, const std::string& controllers,
                   const fs::path& group) {
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const bool holds_group = controllers.empty()
                                 ? line.find(" - cgroup2 ") != line.npos
                                 : line.find(" - cgroup ") != line.npos &&
                                       (line + ",").find("," + controllers + ",") != line.npos;
    if (!holds_group) continue;
    std::string skipped;
    std::string top;
    std::string mounted_at;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> mounted_at;
    fs::path folder = root / fs::path(mounted_at).relative_path();
    const fs::path below = group.lexically_relative(top);
    if (below.empty() || *below.begin() == "..") continue;
    tighten(limits, folder);
    for (const fs::path& name : below) tighten(limits, folder /= name);
  }
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(groups, number, ':') &&
                                               std::getline(groups, controllers, ':') &&
                                               std::getline(groups, group);) {
    tighten_along(limits, root, controllers, group);
  }
  return limits;
}

const CgroupLimits& cgroup_limits() {
  static const CgroupLimits limits = read_cgroup_limits("/");
  return limits;
}

}  // namespace heed::runtime
