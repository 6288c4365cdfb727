// An entry is named after a hash of the program, the processor and this build of the compiler. It
// holds a hash of its name and contents, then each object after its size.
#include "backend/cache.h"

#include <link.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <span>

#include "backend/backend.h"

namespace heed::backend {
namespace {

namespace fs = llvm::sys::fs;

constexpr std::uint64_t kMaxBytes = 64 << 20;
constexpr std::size_t kDigestSize = std::size_t{2} * LLVM_BLAKE3_OUT_LEN;

std::string digest(std::initializer_list<llvm::StringRef> parts) {
  llvm::BLAKE3 hash;
  for (const llvm::StringRef part : parts) {
    hash.update(std::to_string(part.size()) + ":");
    hash.update(part);
  }
  return llvm::toHex(hash.final(), true);
}

// The notes, among them the linker's build id, of the program or library that holds this code.
std::string build_notes() {
  std::string notes;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* out) {
        const std::uintptr_t here =
            reinterpret_cast<std::uintptr_t>(&build_notes) - object->dlpi_addr;
        const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
        if (std::ranges::none_of(segments, [&](const auto& s) {
              return s.p_type == PT_LOAD && here - s.p_vaddr < s.p_memsz;
            }))
          return 0;
        for (const auto& segment : segments) {
          // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
          const auto* start = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
          if (segment.p_type == PT_NOTE)
            static_cast<std::string*>(out)->append(start, segment.p_memsz);
        }
        return 1;
      },
      &notes);
  return notes;
}

// Entries are run as code, so nobody else may be able to put one there.
bool make_private(const std::string& folder) {
  fs::file_status status;
  return !fs::create_directories(folder, true, fs::owner_all) && !fs::status(folder, status) &&
         status.getUser() == geteuid() &&
         (status.permissions() & (fs::group_write | fs::others_write)) == 0;
}

template <class T>
void put(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class T>
T take(llvm::StringRef& in) {
  T value;
  std::memcpy(&value, in.bytes_begin(), sizeof value);
  in = in.drop_front(sizeof value);
  return value;
}

}  // namespace

std::string default_cache_folder() {
  if (const char* chosen = std::getenv("HEED_CACHE")) return chosen;
  // The XDG specification has an empty or relative path ignored, and LLVM's own function does not.
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && base[0] == '/')
    return std::string(base) + "/heed";
  llvm::SmallString<128> home;
  return llvm::sys::path::home_directory(home) && !home.empty() ? home.str().str() + "/.cache/heed"
                                                                : "";
}

ObjectCache::ObjectCache(const std::string& folder, const std::string& program,
                         const std::string& target) {
  if (folder.empty() || !make_private(folder)) return;
  folder_ = folder;
  key_ = digest({build_notes(), LLVM_VERSION_STRING, target, program});
  path_ = folder + "/llvmcache-" + key_;  // The only files that LLVM's pruning removes.
}

std::optional<std::vector<std::string>> ObjectCache::load() const {
  if (path_.empty()) return {};
  // As volatile, so that it is read and not mapped: it may be cut short meanwhile.
  const auto file = llvm::MemoryBuffer::getFile(path_, false, false, true);
  if (!file) return {};
  llvm::StringRef rest = (*file)->getBuffer().substr(kDigestSize);
  if (!(*file)->getBuffer().starts_with(digest({key_, rest}))) return {};
  std::vector<std::string> shares;
  while (!rest.empty()) {
    const auto size = take<std::size_t>(rest);
    shares.emplace_back(rest.take_front(size));
    rest = rest.drop_front(size);
  }
  return shares;
}

void ObjectCache::save(const std::vector<std::string>& shares) const {
  if (path_.empty()) return;
  std::string contents;
  for (const std::string& share : shares) {
    put(contents, share.size());
    contents += share;
  }
  contents.insert(0, digest({key_, contents}));

  // Written aside and renamed, so that a concurrent run sees all of it or none. The draft's name
  // lets pruning remove one that a killed run left.
  int descriptor = -1;
  llvm::SmallString<256> draft;
  if (fs::createUniqueFile(path_ + ".%%%%%%%%", descriptor, draft, fs::OF_None,
                           fs::owner_read | fs::owner_write))
    return;
  llvm::raw_fd_ostream out(descriptor, true);
  out << contents;
  out.close();
  if (out.has_error() || fs::rename(draft, path_)) std::ignore = fs::remove(draft);
  out.clear_error();

  llvm::CachePruningPolicy policy;
  policy.Interval = std::chrono::seconds(0);
  policy.Expiration = std::chrono::days(30);
  policy.MaxSizePercentageOfAvailableSpace = 0;
  policy.MaxSizeBytes = kMaxBytes;
  llvm::pruneCache(folder_, policy);
}

}  // namespace heed::backend
