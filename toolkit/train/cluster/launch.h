// Joins the job that mpirun started this process in, and takes a fair share of its machine.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "toolkit/train/cluster/cluster.h"

namespace heed::toolkit {

// Throws UserError if a launcher started this process among others.
void require_alone();

// A cluster of one, unless mpirun started more. Throws UserError if there are more but they cannot
// be reached, since each would then train alone.
std::unique_ptr<Cluster> join_job();

// A collective. How many threads this rank should use: `asked`, unless that is every core that it
// may run on, as by default, and other ranks run there too. The leader notes what each machine
// uses, and a binding that wastes one.
int share_cores(Cluster& cluster, int asked, const std::function<void(const std::string&)>& note);

}  // namespace heed::toolkit
