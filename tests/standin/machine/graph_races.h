// Finds nodes of a running graph that touch the same bytes with no path between them. Nodes run
// one after another here, but on a card such nodes may run in either order, or at once.
#pragma once

#include <string>
#include <vector>

#include "tests/standin/machine/memory.h"

namespace heed::standin {

class GraphRaces {
 public:
  GraphRaces() = default;
  GraphRaces(const GraphRaces&) = delete;
  GraphRaces& operator=(const GraphRaces&) = delete;
  ~GraphRaces();

  // `ancestors` says which of the earlier nodes have a path to this one. Both must outlive this.
  void begin_node(const std::string& name, const std::vector<bool>& ancestors);
  // Records an access by the current node; `way` is made of Footprint's flags.
  void touch(Region& region, std::size_t offset, std::size_t count, int way);
  // Faults if the current node races with an earlier one.
  void end_node();

 private:
  struct Touched {
    Region* region;
    std::size_t page;
  };

  std::vector<const std::string*> names_;
  const std::vector<bool>* ancestors_ = nullptr;
  std::vector<Touched> touched_;
  std::size_t first_of_node_ = 0;
};

}  // namespace heed::standin
