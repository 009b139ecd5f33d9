#include "tests/sim/world.h"

#include <cstdio>

#include "sdk/internal/crypto/key.h"

namespace rehome::sim {

// An offline move from the north has two source boxes, and one to the south has a data store of its own.
World::World() {
  const std::string key = Key::generate().file_text();
  boxes.emplace_back("a", "region: north\n", 0ms, key);
  boxes.emplace_back("b", "region: north\n", 100ms, key);
  boxes.emplace_back("c", "region: south\ndata_store: sim://south\n", 300ms, key);
  desk.emplace("desk", "", 0ms, key);
}

Box* World::find(const BoxName& name) {
  const auto found = std::ranges::find(boxes, name.str(), &Box::name);
  return found != boxes.end() ? &*found : nullptr;
}

Box& World::own_box() {
  for (Box& box : boxes) {
    if (&box.machine == Scheduler::caller()->machine) return box;
  }
  return *desk;
}

World& world() {
  static World& only = *new World;
  return only;
}

void trace(std::string_view line) {
  const Process* process = Scheduler::caller();
  const std::string who = process != nullptr ? text("{}/{}", process->machine->name, process->name) : "";
  fmt::print("{:11.6f} {:14} {}\n", std::chrono::duration<double>(scheduler().now() - 1h).count(), who, line);
  std::fflush(stdout);
}

}  // namespace rehome::sim
