// A child of `fork` has only the thread that forked, and would wait for ever on a lock that another
// held. So an interface runs its calls within this gate, and closes it before a fork.
#pragma once

namespace heed::runtime::fork_gate {

// A thread that is within does not enter again. `leave` returns whether it was within.
void enter();
bool leave();

class Within {
 public:
  Within() { enter(); }
  ~Within() { leave(); }
  Within(const Within&) = delete;
  Within& operator=(const Within&) = delete;
};

// Waits for all who are within, and keeps others out.
void close();
void open_in_parent();
void open_in_child();

}  // namespace heed::runtime::fork_gate
