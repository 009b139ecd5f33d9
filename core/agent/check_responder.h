// Answers the questions of dry runs. `rehome` writes a question to this box's folder in the store, and the
// responder runs the checks that a move would make here and writes the reply.
// core/protocol/dry_run_messages.h has the messages. The agent calls it when the store has changed, except
// during a live cut.
#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "core/agent/agent_services.h"

namespace rehome {

// Not thread-safe. Each question gets a thread of its own, so that a long survey of one instance's files
// delays no other answer. The destructor cancels those threads and waits for them.
class CheckResponder {
 public:
  explicit CheckResponder(AgentServices& services) : services_(services) {}

  // Starts to answer each new question, cancels the work on those that were withdrawn, and deletes the
  // objects that interrupted dry runs have left. It does not wait for the answers. Fails if the store does.
  Status answer_new_questions(Task& task);

 private:
  // An object that was found in this box's folder.
  struct Seen {
    Stopwatch age;
    std::atomic<bool> is_at_work = false;
    std::jthread thread;
  };

  void begin(const ObjectAddress& question, Seen& seen);

  AgentServices& services_;
  std::map<std::string, Seen> seen_;  // By key.
};

}  // namespace rehome
