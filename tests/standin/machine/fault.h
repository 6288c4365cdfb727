// The driver's error codes, and the two ways in which the stand-in reports one.
#pragma once

#include <cstdint>
#include <string>

namespace heed::standin {

// NAME, VALUE and DESCRIPTION, as cuda.h has them.
#define HEED_STANDIN_RESULTS(X)                                                                 \
  X(SUCCESS, 0, "no error")                                                                     \
  X(ERROR_INVALID_VALUE, 1, "invalid argument")                                                 \
  X(ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                    \
  X(ERROR_NOT_INITIALIZED, 3, "initialization error")                                           \
  X(ERROR_NO_DEVICE, 100, "no CUDA-capable device is detected")                                 \
  X(ERROR_INVALID_DEVICE, 101, "invalid device ordinal")                                        \
  X(ERROR_INVALID_CONTEXT, 201, "invalid device context")                                       \
  X(ERROR_INVALID_PTX, 218, "a PTX JIT compilation failed")                                     \
  X(ERROR_UNSUPPORTED_PTX_VERSION, 222, "the PTX was compiled with an unsupported toolchain")   \
  X(ERROR_INVALID_HANDLE, 400, "invalid resource handle")                                       \
  X(ERROR_ILLEGAL_STATE, 401, "the operation cannot be performed in the present state")         \
  X(ERROR_NOT_FOUND, 500, "named symbol not found")                                             \
  X(ERROR_NOT_READY, 600, "device not ready")                                                   \
  X(ERROR_ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                     \
  X(ERROR_CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                    \
  X(ERROR_ILLEGAL_INSTRUCTION, 715, "an illegal instruction was encountered")                   \
  X(ERROR_MISALIGNED_ADDRESS, 716, "misaligned address")                                        \
  X(ERROR_LAUNCH_FAILED, 719, "unspecified launch failure")                                     \
  X(ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720, "too many blocks in cooperative launch")           \
  X(ERROR_NOT_SUPPORTED, 801, "operation not supported")                                        \
  X(ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, "operation not permitted when stream is capturing")  \
  X(ERROR_STREAM_CAPTURE_INVALIDATED, 901, "operation failed due to an error during capture")   \
  X(ERROR_STREAM_CAPTURE_ISOLATION, 905, "dependency created on uncaptured work")               \
  X(ERROR_STREAM_CAPTURE_IMPLICIT, 906, "the legacy stream would depend on a capturing stream") \
  X(ERROR_CAPTURED_EVENT, 907, "operation not permitted on an event recorded during a capture") \
  X(ERROR_STREAM_CAPTURE_WRONG_THREAD, 908, "attempt to end a capture in another thread")

// NOLINTNEXTLINE(performance-enum-size): the driver returns an int.
enum Result : int {
#define HEED_STANDIN_ENUMERATOR(name, value, description) name = (value),
  HEED_STANDIN_RESULTS(HEED_STANDIN_ENUMERATOR)
#undef HEED_STANDIN_ENUMERATOR
};

// Work on the device went wrong. The context is lost, and every later call returns the code.
struct Fault {
  Result code;
  std::string message;
};

// A call was turned down, and the context lives on. An empty message is not printed.
struct Refusal {
  Result code;
  std::string message;
};

// These take printf's arguments, which keeps their many callers small and quick to compile.
[[gnu::format(printf, 1, 2)]] std::string text(const char* format, ...);
[[noreturn, gnu::format(printf, 2, 3)]] void fault(Result code, const char* format, ...);
[[noreturn, gnu::format(printf, 2, 3)]] void refuse(Result code, const char* format, ...);

}  // namespace heed::standin
