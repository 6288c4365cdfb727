// The only code that calls MPI. It is a plugin, so that the program runs where there is none. MPI's
// own errors end the whole job, as is its default.
#include "toolkit/train/cluster/transport.h"

#include <mpi.h>

#include <algorithm>
#include <vector>

namespace heed::toolkit {
namespace {

// MPI counts in `int`.
constexpr std::size_t kLargestMessage = std::size_t{1} << 30;

class MpiTransport : public Transport {
 public:
  MpiTransport() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  ~MpiTransport() override { MPI_Finalize(); }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(int to, int tag, std::span<const std::byte> bytes) override {
    start(MPI_Isend, to, tag, bytes);
  }
  void receive(int from, int tag, std::span<std::byte> bytes) override {
    start(MPI_Irecv, from, tag, bytes);
  }

  bool advance() override {
    int complete = 0;
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &complete,
                MPI_STATUSES_IGNORE);
    if (complete != 0) requests_.clear();
    return complete != 0;
  }

 private:
  void start(auto transfer, int peer, int tag, auto bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += kLargestMessage) {
      transfer(&bytes[at], static_cast<int>(std::min(bytes.size() - at, kLargestMessage)), MPI_BYTE,
               peer, tag, MPI_COMM_WORLD, &requests_.emplace_back());
    }
  }

  int rank_ = 0;
  int size_ = 0;
  std::vector<MPI_Request> requests_;
};

}  // namespace
}  // namespace heed::toolkit

heed::toolkit::Transport* heed_mpi_transport() { return new heed::toolkit::MpiTransport; }
