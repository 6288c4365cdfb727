// Messages between the ranks of a job: all that training needs of MPI.
#pragma once

#include <cstddef>
#include <span>

namespace heed::toolkit {

// Any thread may call it, but only one at a time.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // These start a transfer, whose bytes must stay valid until `advance` returns true. Messages from
  // one rank to another with one tag are matched in order, and both sides must give the same size.
  virtual void send(int to, int tag, std::span<const std::byte> bytes) = 0;
  virtual void receive(int from, int tag, std::span<std::byte> bytes) = 0;
  // Transfers move only in this call, which does not block. Returns whether all are complete.
  virtual bool advance() = 0;
};

}  // namespace heed::toolkit

// What the plugin exports. It joins the job, and deleting the result leaves it.
extern "C" [[gnu::visibility("default")]] heed::toolkit::Transport* heed_mpi_transport();
