// Object code kept on disk between runs. The cache only ever saves time: whatever goes wrong with
// it, the caller compiles afresh.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace heed::backend {

class ObjectCache {
 public:
  // Does nothing if `folder` is empty, cannot be made, or could be written by another user.
  // The entry is the one for `program` on `target`, each of which may be described by any bytes.
  ObjectCache(const std::string& folder, const std::string& program, const std::string& target);

  std::optional<std::vector<std::string>> load() const;
  void save(const std::vector<std::string>& shares) const;

 private:
  std::string folder_;
  std::string key_;
  std::string path_;
};

}  // namespace heed::backend
