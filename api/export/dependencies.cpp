// Asks the dynamic loader where libraries are, and what they need.
#include "api/export/dependencies.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sentencepiece_processor.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <array>

#include "ir/error.h"

namespace heed::exported {
namespace {

void add_with_needs(const char* name, std::set<io::Path>& found) {
  void* handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  const link_map* library = nullptr;
  require(handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library)) == 0,
          "what a loaded library needs is loaded");
  dlclose(handle);
  if (!found.insert(library->l_name).second) return;
  const char* strings = nullptr;
  for (const auto* entry = library->l_ld; entry->d_tag != DT_NULL; ++entry) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader has put an address there.
    if (entry->d_tag == DT_STRTAB) strings = reinterpret_cast<const char*>(entry->d_un.d_ptr);
  }
  for (const auto* entry = library->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) add_with_needs(strings + entry->d_un.d_val, found);
  }
}

}  // namespace

std::set<io::Path> dependencies() {
  // A function from each: a package may have renamed the files.
  const std::array functions{
      reinterpret_cast<void*>(&u_isUWhiteSpace),
      reinterpret_cast<void*>(&sentencepiece::io::LoadModelProto),
      reinterpret_cast<void*>(
          static_cast<std::string (*)(fmt::string_view, fmt::format_args)>(&fmt::vformat))};
  std::set<io::Path> found;
  for (const void* function : functions) {
    Dl_info where{};
    require(dladdr(function, &where) != 0, "a function lies in a library");
    add_with_needs(where.dli_fname, found);
  }
  return found;
}

bool is_language_runtime(const io::Path& library) {
  constexpr std::array kNames{"ld-linux",    "libc.",      "libm.",    "libdl.",
                              "libpthread.", "libstdc++.", "libgcc_s."};
  return std::ranges::any_of(
      kNames, [&](const char* name) { return library.filename().string().starts_with(name); });
}

}  // namespace heed::exported
