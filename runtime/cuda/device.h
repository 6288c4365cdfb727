// A GPU, its memory and its events. All of Heed's work on one goes through one stream, and so runs
// in the order in which it was asked for, while the host goes on.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/cuda/api.h"
#include "runtime/device.h"

namespace heed::runtime::cuda {

class Device final : public runtime::Device {
 public:
  // Each stays open until the process ends. Throws UserError if it is missing or too old.
  static const Device& open(int number);

  // The driver's calls need one of these on their thread.
  class Scope {
   public:
    explicit Scope(const Device& device) { check(driver().cuCtxPushCurrent_v2(device.context_)); }
    ~Scope() {
      Handle popped = nullptr;
      driver().cuCtxPopCurrent_v2(&popped);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
  };

  std::string name;
  int driver_version = 0;
  int architecture = 0;  // As in sm_90.
  int multiprocessors = 0;
  std::int64_t shared_bytes = 0;  // The most that a block may have.

  // Destroys the driver's object when the last copy goes, on whichever thread.
  std::shared_ptr<void> own(Handle object, Status (*destroy)(Handle)) const;

  Handle stream() const { return stream_; }

  void upload(std::byte* to, const void* from, std::size_t bytes) const override;

  void download(void* to, const std::byte* from, std::size_t bytes) const override;
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) const;
  void fill(std::byte* to, std::byte value, std::size_t bytes) const override;
  void wait() const override;
  // Makes later work on one stream wait for what the other has been given.
  void order(Handle first, Handle then) const;

 private:
  explicit Device(int number);

  Handle context_ = nullptr;
  Handle stream_ = nullptr;
};

// Not initialised.
class Allocation {
 public:
  enum class Place : std::uint8_t {
    Device,
    Pinned,  // The host's memory, which copies and kernels can reach while the host goes on.
  };

  Allocation() = default;
  // Throws UserError, which names `what` it was for, if there is too little.
  Allocation(const Device& device, std::size_t bytes, const char* what,
             Place place = Place::Device);

  std::byte* data() const { return memory_.get(); }
  std::size_t size() const { return memory_ ? memory_.get_deleter().bytes : 0; }
  // Loses the contents if it must grow, and then takes room to spare if there is any.
  void reserve(const Device& device, std::size_t bytes, const char* what,
               Place place = Place::Device);

 private:
  struct Free {
    const Device* device;
    std::size_t bytes;
    Place place;
    void operator()(std::byte* memory) const;
  };
  std::unique_ptr<std::byte, Free> memory_;
};

// A point in the device's stream.
class Event {
 public:
  explicit Event(const Device& device, bool timed = false);

  void record() const { record(device_->stream()); }
  void record(Handle stream) const;
  // Returns at once if it was never recorded.
  void wait() const;
  double seconds_since(const Event& earlier) const;
  Handle handle() const { return event_.get(); }

 private:
  const Device* device_;
  std::shared_ptr<void> event_;
};

inline Address address_of(const std::byte* memory) { return reinterpret_cast<Address>(memory); }

}  // namespace heed::runtime::cuda
