// Answers the questions that dry runs ask of this box.
#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "core/agent/agent_services.h"

namespace rehome {

// For one thread at a time. Each question gets a thread of its own, so a long survey delays no other.
class CheckResponder {
 public:
  explicit CheckResponder(AgentServices& services) : services_(services) {}

  // Begins to answer the new questions, and removes what askers that were interrupted have left.
  Status answer_new_questions(Task& task);

 private:
  // An object in this box's folder.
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
