// Where C meets C++: exceptions become errors, and strings become options.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "api/c/heed.h"
#include "runtime/fork_gate.h"
#include "toolkit/decode/translator.h"
#include "toolkit/flags/flags.h"

// A TrainedModel, or the model in an exported library.
struct heed_model {
  std::function<heed::toolkit::Translation(std::span<const std::string>,
                                           const heed::toolkit::TranslateOptions&)>
      translate;
};

namespace heed::api {

// Call it in a handler.
heed_error* current_error() noexcept;

// Throws UserError, which names the argument, if it is null.
void require_given(const void* argument, const std::string& name);

// Gives the caller what `make` returns, as a handle, or else an error.
template <class Handle, class Make>
heed_error* hand_out(Handle** handle, const Make& make) noexcept {
  const runtime::fork_gate::Within call;
  try {
    require_given(static_cast<const void*>(handle), "the last argument");
    *handle = nullptr;
    // A handle need not be movable, which std::make_unique would demand.
    *handle = new Handle(make());
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

// Throws UserError.
void apply(const flags::Flags& table, const char* const* options);

// Readies the model's usual program, so that the first call is as quick as the others.
template <class Source>
heed_model ready_model(std::shared_ptr<Source> source) {
  source->translate({}, {});
  return {std::bind_front(&Source::translate, std::move(source))};
}

}  // namespace heed::api
