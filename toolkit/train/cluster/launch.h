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

// A collective. Returns how many threads this rank should use: `asked`, or if that is the default
// of every available core, an equal share with the ranks on the same cores. The leader reports each
// machine's ranks, threads and cores through `note`, and warns if mpirun's binding leaves cores
// idle.
int share_cores(Cluster& cluster, int asked, const std::function<void(const std::string&)>& note);

}  // namespace heed::toolkit
