// Conveniences for calling the C API from tests.
#pragma once

#include <gtest/gtest.h>
#include <heed.h>

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace heed {

template <class T, void (*Free)(T*)>
class Handle {
 public:
  Handle() = default;
  ~Handle() { Free(handle_); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  operator T*() const { return handle_; }
  // Frees what it holds.
  T** out() {
    Free(std::exchange(handle_, nullptr));
    return &handle_;
  }

 private:
  T* handle_ = nullptr;
};

class Options {
 public:
  Options(std::initializer_list<const char*> items = {}) : items_(items) {
    items_.push_back(nullptr);
  }
  operator const char* const*() const { return items_.data(); }

 private:
  std::vector<const char*> items_;
};

// The error's message, or nothing for success. Every error that tests cause is the caller's
// mistake.
inline std::string failure(heed_error* error) {
  std::string message = heed_error_message(error);
  EXPECT_EQ(heed_error_status(error), error == nullptr ? HEED_OK : HEED_INVALID) << message;
  heed_error_free(error);
  return message;
}

}  // namespace heed
