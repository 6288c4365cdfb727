// Collectives and bulk transfers over a transport, and the courier: the thread that keeps transfers
// moving during the backward pass.
#include "toolkit/train/cluster/cluster.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <utility>

#include "ir/error.h"

namespace heed::toolkit {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kMeetingTag = 0;

// The courier competes with the kernels for a core, so it sleeps between bursts, though for less
// time than a fast network takes to fill a socket's buffer.
constexpr auto kNap = 250us;
constexpr int kBurst = 4;
// How long `wait` spins before it sleeps. Waits within a step are shorter than this; a wait while
// the leader reads or writes files should not occupy a core.
constexpr auto kSpin = 100ms;

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

Cluster::Cluster(std::unique_ptr<Transport> transport, bool overlap)
    : transport_(std::move(transport)), rank_(transport_->rank()), size_(transport_->size()) {
  // Each starts with its neighbour, so that they do not all send to the same rank at once.
  for (int i = 1; i < size_; ++i) others_.push_back((rank_ + i) % size_);
  if (overlap) courier_ = std::thread(&Cluster::serve, this);
}

Cluster::~Cluster() {
  if (!courier_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  courier_.join();
}

// Every collective is built on this exchange, in which each rank sends all the others a code, which
// is 0 unless it has failed, and some bytes.
std::vector<Exit> Cluster::swap(const Exit& mine) noexcept {
  std::vector<std::array<std::int64_t, 2>> headers(size_, {mine.code, std::ssize(mine.message)});
  for (const int other : others_) {
    receive(other, kMeetingTag, std::as_writable_bytes(std::span(headers[other])));
    send(other, kMeetingTag, std::as_bytes(std::span(headers[rank_])));
  }
  wait();
  std::vector<Exit> all(size_, mine);
  for (const int other : others_) {
    all[other] = {static_cast<int>(headers[other][0]), std::string(headers[other][1], '\0')};
    receive(other, kMeetingTag, std::as_writable_bytes(std::span(all[other].message)));
    send(other, kMeetingTag, std::as_bytes(std::span(mine.message)));
  }
  wait();
  const auto failed = std::ranges::find_if(all, [](const Exit& exit) { return exit.code != 0; });
  if (failed != all.end()) failure_ = *failed;
  return all;
}

std::vector<std::string> Cluster::gather(const std::string& mine) {
  std::vector<std::string> all;
  for (Exit& exit : swap({0, mine})) all.push_back(std::move(exit.message));
  if (failure_.code != 0) throw OtherRankFailed();
  return all;
}

// "No" is an empty message, which is not sent, so the usual case needs only the round of headers.
bool Cluster::any(bool mine) {
  return std::ranges::count(gather(std::string(mine ? "yes" : "")), "yes") > 0;
}

void Cluster::require_same(const std::string& what, const std::string& value) {
  const std::vector<std::string> all = gather(value);
  for (int rank = 1; rank < size_; ++rank) {
    if (all[rank] != all[0])
      throw UserError(fmt::format("ranks 0 and {} differ in {}", rank, what));
  }
}

void Cluster::broadcast(std::span<std::byte> bytes) {
  barrier();
  if (leads()) {
    for (const int other : others_) send(other, kMeetingTag, bytes);
  } else {
    receive(0, kMeetingTag, bytes);
  }
  wait();
}

Exit Cluster::conclude(Exit mine) {
  if (!leads() && !mine.message.empty())
    mine.message = fmt::format("rank {}, on {}: {}", rank_, host_name(), mine.message);
  if (failure_.code == 0) swap(mine);
  return failure_;
}

void Cluster::send(int to, int tag, std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  if (!bytes.empty()) transport_->send(to, tag, bytes);
}

void Cluster::receive(int from, int tag, std::span<std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  if (!bytes.empty()) transport_->receive(from, tag, bytes);
}

void Cluster::advance_meanwhile() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(advancing_, true)) wake_.notify_one();
}

void Cluster::wait() {
  if (!transport_) return;
  const Clock::time_point start = Clock::now();
  const std::scoped_lock lock(mutex_);
  advancing_ = false;
  while (!transport_->advance()) {
    Clock::now() - start < kSpin ? std::this_thread::yield() : std::this_thread::sleep_for(kNap);
  }
  waited_ += Clock::now() - start;
}

void Cluster::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return advancing_ || closing_; });
    if (closing_) return;
    for (int i = 0; i < kBurst && advancing_; ++i) advancing_ = !transport_->advance();
    wake_.wait_for(lock, kNap);
  }
}

}  // namespace heed::toolkit
