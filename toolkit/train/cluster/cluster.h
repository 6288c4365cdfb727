// The processes that train one model together, and the ways in which they talk. A process on its
// own is a cluster of one.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "toolkit/train/cluster/transport.h"

namespace heed::toolkit {

// How a process ends.
struct Exit {
  int code = 0;
  std::string message;
};

// Thrown on the healthy ranks once another has failed. `Cluster::conclude` gives the reason.
class OtherRankFailed : public std::exception {
 public:
  const char* what() const noexcept override { return "another rank failed"; }
};

std::string host_name();

// Every rank must make the same calls in the same order, with one exception: a rank that fails goes
// straight to `conclude`. That pairs with whichever collective the others come to next, and makes
// it throw OtherRankFailed, so nobody waits for a rank that has given up.
class Cluster {
 public:
  Cluster() = default;
  // Without `overlap`, transfers move only in `wait`.
  explicit Cluster(std::unique_ptr<Transport> transport, bool overlap = true);
  ~Cluster();

  int rank() const { return rank_; }
  int size() const { return size_; }
  // The leader alone reads files, writes files and prints.
  bool leads() const { return rank_ == 0; }
  const std::vector<int>& others() const { return others_; }

  // Each of these is a collective. `gather` returns what each rank gave, in order.
  std::vector<std::string> gather(const std::string& mine);
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> gather(const T& mine) {
    std::vector<T> all;
    for (const std::string& bytes :
         gather(std::string(reinterpret_cast<const char*>(&mine), sizeof mine))) {
      std::memcpy(&all.emplace_back(), bytes.data(), sizeof mine);
    }
    return all;
  }
  void barrier() { gather(std::string()); }
  bool any(bool mine);
  // Throws UserError on every rank, naming `what`, unless all give the same value.
  void require_same(const std::string& what, const std::string& value);
  // Copies the leader's bytes over the others'.
  void broadcast(std::span<std::byte> bytes);
  // The same for a string or a vector, which takes the leader's size.
  template <class Array>
  void broadcast_array(Array& array) {
    array.resize(gather(array.size())[0]);
    broadcast(std::as_writable_bytes(std::span(array)));
  }
  // The last collective. Returns the exit of the first rank that failed, or else success.
  Exit conclude(Exit mine);

  // Bulk transfers, with tags from 1. Unlike collectives they cannot detect a failed rank. So they
  // must follow a collective, and every rank must then do its part and call `wait`, even if it
  // fails.
  void send(int to, int tag, std::span<const std::byte> bytes);
  void receive(int from, int tag, std::span<std::byte> bytes);
  // Keeps them moving, on a thread of its own, while the caller computes.
  void advance_meanwhile();
  void wait();

  // The time so far in `wait`, and so in collectives too.
  std::chrono::duration<double> waited() const { return waited_; }

 private:
  std::vector<Exit> swap(const Exit& mine) noexcept;
  void serve();

  std::unique_ptr<Transport> transport_;
  int rank_ = 0;
  int size_ = 1;
  std::vector<int> others_;
  Exit failure_;
  std::chrono::duration<double> waited_{};

  std::mutex mutex_;  // Guards the transport and the two flags.
  std::condition_variable wake_;
  bool advancing_ = false;
  bool closing_ = false;
  std::thread courier_;
};

}  // namespace heed::toolkit
