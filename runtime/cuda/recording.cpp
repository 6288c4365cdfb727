#include "runtime/cuda/recording.h"

#include <boost/dynamic_bitset.hpp>
#include <map>
#include <set>

namespace heed::runtime::cuda {
namespace {

// Longer lists are loops that were unrolled, and so are nearly chains; and the search is quadratic.
constexpr std::size_t kMostForBranches = 4096;

// Who last wrote each stretch of memory, and who has read it since.
class Users {
 public:
  // Adds the operations that this touch must follow.
  void touch(const Touch& touch, int operation, std::set<int, std::greater<>>& before) {
    const auto end = split(touch.end);
    for (auto stretch = split(touch.begin); stretch != end; ++stretch) {
      Stretch& users = stretch->second;
      if (users.writer >= 0) before.insert(users.writer);
      if (touch.writes) {
        before.insert(users.readers.begin(), users.readers.end());
        users = {operation};
      } else {
        users.readers.push_back(operation);
      }
    }
  }

 private:
  struct Stretch {
    int writer = -1;
    std::vector<int> readers;
  };

  std::map<Address, Stretch>::iterator split(Address at) {
    return stretches_.emplace(at, std::prev(stretches_.upper_bound(at))->second).first;
  }

  std::map<Address, Stretch> stretches_{{0, {}}};  // By where each begins.
};

}  // namespace

std::vector<std::vector<int>> find_dependencies(std::span<const Operation> operations) {
  std::vector<std::vector<int>> dependencies(operations.size());
  if (operations.size() > kMostForBranches) {
    for (int i = 1; i < operations.size(); ++i) dependencies[i] = {i - 1};
    return dependencies;
  }
  Users users;
  std::vector<boost::dynamic_bitset<>> ancestors(operations.size(),
                                                 boost::dynamic_bitset<>(operations.size()));
  for (int i = 0; i < operations.size(); ++i) {
    std::set<int, std::greater<>> before;
    for (const Touch& touch : operations[i].touches) users.touch(touch, i, before);
    ancestors[i].set(i);
    for (const int earlier : before) {
      if (ancestors[i][earlier]) continue;
      dependencies[i].push_back(earlier);
      ancestors[i] |= ancestors[earlier];
    }
  }
  return dependencies;
}

// The stream is the recording's own, so that other threads can go on using the device's.
Recording::Recording(const Device& device, std::span<const Operation> operations)
    : device_(&device) {
  const Driver& api = driver();
  const Device::Scope scope(device);
  const std::vector<std::vector<int>> dependencies = find_dependencies(operations);
  Handle stream = nullptr;
  check(api.cuStreamCreate(&stream, kNonBlocking));
  const std::shared_ptr<void> owned_stream(stream, api.cuStreamDestroy_v2);

  check(api.cuStreamBeginCapture_v2(stream, kRelaxedCapture));
  std::vector<std::vector<Handle>> last_nodes;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    std::vector<Handle> before;
    for (const int earlier : dependencies[i])
      before.insert(before.end(), last_nodes[earlier].begin(), last_nodes[earlier].end());
    check(api.cuStreamUpdateCaptureDependencies(stream, before.data(), before.size(),
                                                kSetDependencies));
    operations[i].issue(stream);
    int state = 0;
    const Handle* nodes = nullptr;
    std::size_t count = 0;
    check(api.cuStreamGetCaptureInfo_v2(stream, &state, nullptr, nullptr, &nodes, &count));
    last_nodes.emplace_back(nodes, nodes + count);
  }
  // A capture may end only when the stream has joined every branch.
  for (const std::vector<int>& list : dependencies) {
    for (const int earlier : list) last_nodes[earlier].clear();
  }
  std::vector<Handle> leaves;
  for (const std::vector<Handle>& nodes : last_nodes)
    leaves.insert(leaves.end(), nodes.begin(), nodes.end());
  check(api.cuStreamUpdateCaptureDependencies(stream, leaves.data(), leaves.size(),
                                              kSetDependencies));
  Handle captured = nullptr;
  check(api.cuStreamEndCapture(stream, &captured));
  const std::shared_ptr<void> owned_capture(captured, api.cuGraphDestroy);

  Handle graph = nullptr;
  check(api.cuGraphInstantiateWithFlags(&graph, captured, 0));
  graph_ = device.own(graph, api.cuGraphExecDestroy);
}

void Recording::replay() const {
  const Device::Scope scope(*device_);
  check(driver().cuGraphLaunch(graph_.get(), device_->stream()));
}

}  // namespace heed::runtime::cuda
