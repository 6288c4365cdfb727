// Object code kept on disk between runs. The cache only ever saves time: whatever goes wrong with
// it, the caller compiles afresh.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/module.h"

namespace heed::backend {

class ObjectCache {
 public:
  // Does nothing if `folder` is empty, cannot be made, or could be written by another user.
  ObjectCache(const std::string& folder, const ir::Plan& plan, const Target& target);

  std::optional<std::vector<Generated>> load() const;
  void save(const std::vector<Generated>& shares) const;

 private:
  std::string folder_;
  std::string key_;
  std::string path_;
};

}  // namespace heed::backend
