// Collects remarks from every source, and merges those that a stack of layers repeats.
#include "toolkit/inspect/remarks.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace heed::toolkit {

std::string RemarkGroup::subject_list() const {
  constexpr std::size_t kNamed = 3;
  if (subjects.size() <= kNamed + 1) return fmt::format("{}", fmt::join(subjects, ", "));
  return fmt::format("{} and {} more", fmt::join(subjects.begin(), subjects.begin() + kNamed, ", "),
                     subjects.size() - kNamed);
}

std::vector<RemarkGroup> gather_remarks(const Stages& stages,
                                        const std::vector<frontend::WrittenLoop>& loops) {
  std::vector<RemarkGroup> groups;
  const auto order = [](const RemarkGroup& g) {
    return std::tuple(g.remark.where.file, g.remark.where.line, !g.remark.applied, g.remark.kind);
  };
  const auto add = [&](const passes::Remarks& remarks, const std::string& pass) {
    for (const passes::Remark& remark : remarks) {
      if (remark.where.line == 0) continue;
      const RemarkGroup fresh{remark, pass};
      auto group = std::ranges::find_if(groups, [&](const RemarkGroup& g) {
        return order(g) == order(fresh) && g.remark.message == remark.message;
      });
      if (group == groups.end()) group = groups.insert(group, fresh);
      if (std::ranges::count(group->subjects, remark.subject) == 0)
        group->subjects.push_back(remark.subject);
    }
  };
  for (const Stage& stage : stages) add(stage.remarks, stage.name);
  const Stage& last = stages.back();
  const std::vector<bool> forward = forward_values(stages, last);
  add(loop_remarks(last.graph(), forward, loops), "distribute");
  add(fusion_remarks(last.program, forward), "fuse");
  std::ranges::stable_sort(groups, {}, order);
  return groups;
}

}  // namespace heed::toolkit
