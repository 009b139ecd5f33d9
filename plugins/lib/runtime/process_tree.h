// Finds and terminates the processes that result from one start of an app, or from one `rehome instance
// exec`. app-supervisor and app-exec compile process_tree.cpp by itself.
#pragma once

#include <set>

#include "plugins/lib/process/processes.h"

namespace rehome::runtime {

// Identifies the processes of one start. An app's is stored as process.json in the run directory.
struct Tree {
  static constexpr int64_t format = 1;
  std::string boot;  // The boot id. Process ids mean nothing in another boot.
  ProcessId supervisor;
  ProcessId main;
  // While the supervisor lives, every process of the app descends from it. If it is killed, the orphans are
  // recognised by this random number, which they inherit as their soft limit on file locks. Linux does not
  // enforce that limit, and unlike a variable or a session it survives setsid, a cleared environment and a
  // rewritten process title.
  int64_t mark = 0;
  std::string user;  // As whom the app was started, as UID:GID. Empty if an older release started it.
  REHOME_FIELDS(boot, supervisor, main, mark, user)
};

// Sets the mark on this process, and so on all that it starts. Fails if the hard limit on file locks is too
// low.
Status mark_this_process(int64_t mark);

// Both return the tree's live processes, including the supervisor. The first picks them from a list, and the
// second scans /proc.
Result<std::vector<Process>> members_among(const std::vector<Process>& processes, const Tree& tree);
Result<std::vector<Process>> members_of(const Tree& tree);
// The same without looking at every process of the box, for as long as the supervisor lives. It may miss a
// process whose parent is just exiting, so it is no evidence of a stop.
Result<std::vector<Process>> descendants_in(const Tree& tree);

// Terminates a tree. Each process gets SIGTERM once, and SIGKILL when the grace period is over. Not
// thread-safe.
class TreeTerminator {
 public:
  TreeTerminator(Tree tree, Duration grace) : tree_(std::move(tree)), grace_(grace) {}

  // Scans for the tree's processes, signals those that are due, and returns all that it found, except the
  // calling process. It does not wait: call it until the list is empty.
  Result<std::vector<Process>> send_due_signals();
  void shorten_grace(Duration at_most);
  Duration grace_left() const { return grace_.left(); }

 private:
  Tree tree_;
  Deadline grace_;
  std::set<ProcessId> signalled_;
};

}  // namespace rehome::runtime
