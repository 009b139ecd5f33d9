#include "core/agent/eviction.h"

namespace rehome {

Result<Duration> evict(Task& /*task*/, AgentServices& /*services*/, const HostName& /*host*/) {
  return Task::no_deadline;
}

Result<Record> restore_evicted(Task& /*task*/, AgentServices& /*services*/, const Record& fresh,
                               const Instance& /*instance*/) {
  return failure(Code::invalid, "{} is evicted, and this agent cannot restore it", fresh.host);
}

Duration drop_unused_evicted_copies(Task& /*task*/, AgentServices& /*services*/, const HostName& /*host*/) {
  return Task::no_deadline;
}

}  // namespace rehome
