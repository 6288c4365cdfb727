// Control groups' limits, in trees laid out as the kernel's documentation has them.
#include "runtime/cgroup.h"

#include <cmath>

#include "tests/support/scratch.h"

namespace heed::runtime {
namespace {

class Cgroups : public test::Scratch {
 protected:
  CgroupLimits limits(std::initializer_list<std::pair<const char*, const char*>> files) {
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories(io::Path(path(name)).parent_path());
      write(name, text);
    }
    return read_cgroup_limits(path(""));
  }
};

TEST_F(Cgroups, Version2TakesTheTightestOnTheWayUp) {
  const CgroupLimits found = limits({
      {"proc/self/cgroup", "0::/pods/one/job\n"},
      {"proc/self/mountinfo", "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n"},
      {"sys/fs/cgroup/pods/memory.max", "4096\n"},
      {"sys/fs/cgroup/pods/one/cpu.max", "250000 100000\n"},
      {"sys/fs/cgroup/pods/one/job/cpu.max", "max 100000\n"},
      {"sys/fs/cgroup/pods/one/job/memory.max", "8192\n"},
      {"sys/fs/cgroup/pods/two/memory.max", "1\n"},
  });
  EXPECT_EQ(found.cores, 2.5);
  EXPECT_EQ(found.bytes, 4096);
}

TEST_F(Cgroups, Version1MayBeMountedFromTheContainerDown) {
  const CgroupLimits found = limits({
      {"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/a:b\n3:memory:/job\n0::/\n"},
      {"proc/self/mountinfo",
       "1 0 0:1 /docker/a:b /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
       "2 0 0:2 / /cg/memory ro - cgroup cgroup rw,memory\n"},
      {"cg/cpu/cpu.cfs_quota_us", "200000\n"},
      {"cg/cpu/cpu.cfs_period_us", "100000\n"},
      {"cg/memory/memory.limit_in_bytes", "9223372036854771712\n"},
      {"cg/memory/job/memory.limit_in_bytes", "1024\n"},
  });
  EXPECT_EQ(found.cores, 2);
  EXPECT_EQ(found.bytes, 1024);
  EXPECT_TRUE(std::isinf(limits({{"cg/cpu/cpu.cfs_quota_us", "-1\n"}}).cores));
}

TEST_F(Cgroups, WithoutThemThereIsNoLimit) { EXPECT_TRUE(std::isinf(limits({}).bytes)); }

}  // namespace
}  // namespace heed::runtime
