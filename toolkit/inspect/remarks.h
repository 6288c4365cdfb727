// Says what became of a model's loops and attention, from the passes' decisions and the final plan.
#pragma once

#include "toolkit/inspect/stages.h"

namespace heed::toolkit {

// Remarks on one line that say the same thing.
struct RemarkGroup {
  passes::Remark remark;
  std::string pass;
  std::vector<std::string> subjects;

  std::string subject_list() const;
};

// In the order of the source. The last stage must be planned.
std::vector<RemarkGroup> gather_remarks(const Stages& stages,
                                        const std::vector<frontend::WrittenLoop>& loops);

passes::Remarks loop_remarks(const ir::Graph& graph, const std::vector<bool>& forward,
                             const std::vector<frontend::WrittenLoop>& loops);
passes::Remarks fusion_remarks(const ir::Plan& plan, const std::vector<bool>& forward);

}  // namespace heed::toolkit
