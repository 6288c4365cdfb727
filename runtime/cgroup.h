// The limits that Linux's control groups put on this process, as in a container or a batch job.
#pragma once

#include <filesystem>
#include <limits>

namespace heed::runtime {

struct CgroupLimits {
  double cores = std::numeric_limits<double>::infinity();
  double bytes = std::numeric_limits<double>::infinity();
};

// The tightest of the process's own groups and all above them, in version 1 or 2. `root` holds
// `proc`, and the groups' mounts.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root);
// Of this process, when it was first asked.
const CgroupLimits& cgroup_limits();

}  // namespace heed::runtime
