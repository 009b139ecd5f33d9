// The processes that come of one start of an app: finding them, and ending them.
#pragma once

#include <set>

#include "plugins/lib/process/processes.h"

namespace rehome::runtime {

struct Tree {
  static constexpr int64_t format = 1;
  std::string boot;
  ProcessId supervisor;
  ProcessId main;
  // While the supervisor lives, every process of the app descends from it. If it is killed, the orphans are
  // known by this random number, which they carry as their soft limit on file locks. Linux does not enforce
  // that limit, and unlike a variable or a session it lasts through setsid, a cleared environment and a
  // rewritten process title.
  int64_t mark = 0;
  REHOME_FIELDS(boot, supervisor, main, mark)
};

// When the app exits by itself, its supervisor notes how, in one line that begins with this prefix.
inline Path exit_note_beside(const Path& log) { return log.parent_path() / "last-exit"; }
inline std::string exit_note_prefix(const ProcessId& main) { return text("{}: ", main.pid); }

// For this process and all that it starts.
Status mark_this_process(int64_t mark);

// The supervisor is one of them.
Result<std::vector<Process>> members_among(const std::vector<Process>& processes, const Tree& tree);
Result<std::vector<Process>> members_of(const Tree& tree);

// Ends a tree: by SIGTERM, once for each process, and when the grace is over by SIGKILL.
class TreeTerminator {
 public:
  TreeTerminator(Tree tree, Duration grace) : tree_(std::move(tree)), grace_(grace) {}

  // Sends the signals that are due, and gives the members that it found. It leaves this process out.
  Result<std::vector<Process>> send_due_signals();
  void shorten_grace(Duration at_most);
  Duration grace_left() const { return grace_.left(); }

 private:
  Tree tree_;
  Deadline grace_;
  std::set<ProcessId> signalled_;
};

}  // namespace rehome::runtime
