// Formats the messages of faults and refusals.
#include "tests/standin/machine/fault.h"

#include <cstdarg>
#include <cstdio>

namespace heed::standin {
namespace {

std::string formatted(const char* format, va_list arguments) {
  char buffer[2048];
  std::vsnprintf(buffer, sizeof buffer, format, arguments);
  return buffer;
}

}  // namespace

std::string text(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string message = formatted(format, arguments);
  va_end(arguments);
  return message;
}

void fault(Result code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string message = formatted(format, arguments);
  va_end(arguments);
  throw Fault{code, std::move(message)};
}

void refuse(Result code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string message = formatted(format, arguments);
  va_end(arguments);
  throw Refusal{code, std::move(message)};
}

}  // namespace heed::standin
