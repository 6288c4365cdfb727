// Errors as values, and options as strings.
#include "api/c/boundary.h"

#include <pthread.h>

#include <new>
#include <system_error>

struct heed_error {
  heed_status status = HEED_OK;
  std::string message;
};

namespace heed::api {
namespace {

[[maybe_unused]] const int kForkHandlers =
    pthread_atfork(runtime::fork_gate::close, runtime::fork_gate::open_in_parent,
                   runtime::fork_gate::open_in_child);

// There may be no memory to make this one in. Its message is short enough to need none.
heed_error no_memory{HEED_NO_MEMORY, "out of memory"};

heed_error* make_error(heed_status status, const char* message) noexcept {
  try {
    return new heed_error{status, message};
  } catch (const std::bad_alloc&) {
    return &no_memory;
  }
}

}  // namespace

heed_error* current_error() noexcept {
  try {
    throw;
  } catch (const UserError& error) {
    return make_error(HEED_INVALID, error.what());
  } catch (const std::bad_alloc&) {
    return &no_memory;
  } catch (const std::system_error& error) {
    return make_error(HEED_SYSTEM, error.what());
  } catch (const std::exception& error) {
    return make_error(HEED_INTERNAL, error.what());
  } catch (...) {
    return make_error(HEED_INTERNAL, "an unknown exception");
  }
}

void require_given(const void* argument, const std::string& name) {
  if (argument == nullptr) throw UserError(name + " is NULL");
}

void apply(const flags::Flags& table, const char* const* options) {
  flags::Settings settings;
  for (; options != nullptr && *options != nullptr; ++options) {
    const std::string option = *options;
    const std::size_t equals = option.find('=');
    const bool bare = equals == option.npos;
    settings.push_back({option.substr(0, equals), {bare ? "true" : option.substr(equals + 1)}});
    if (bare && table.find(settings.back()).kind != flags::Flag::Kind::Switch)
      throw UserError(fmt::format("the option `{0}` needs a value, as in `{0}=VALUE`", option));
  }
  table.apply(settings);
}

}  // namespace heed::api

heed_status heed_error_status(const heed_error* error) {
  return error == nullptr ? HEED_OK : error->status;
}

const char* heed_error_message(const heed_error* error) {
  return error == nullptr ? "" : error->message.c_str();
}

void heed_error_free(heed_error* error) {
  if (error != &heed::api::no_memory) delete error;
}

const char* heed_version() { return HEED_VERSION; }
