// Simulated processes and threads, which take turns on one real thread, and their time.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/sim/machine/descriptors.h"
#include "tests/sim/machine/dice.h"

namespace rehome::sim {

using namespace std::chrono_literals;

constexpr Micros never = 24h * 365 * 200;

struct Machine;

struct Process {
  int id = 0;
  std::string name;
  Machine* machine = nullptr;
  bool is_alive = true;
  // Runs before each of its file operations. It may end the process, or give an errno in the operation's
  // place.
  std::function<int(FileOperation)> before_file_operation;
  Descriptors descriptors;
};

struct Machine {
  std::string name;
  SimulatedDisk disk;
  Micros frozen_until{0};
};

// A thread runs until it waits. Which of those that are ready comes next is up to the dice.
class Scheduler {
 public:
  // The stand-ins for the C library can reach it in no other way.
  static Scheduler& only();
  // The process whose thread is calling. Null outside the simulation, where the C library is itself.
  static Process* caller();

  Dice& dice() { return dice_; }
  Micros now() const { return now_; }
  // What the system clock of every machine reads.
  Micros wall_time() const;
  int64_t steps() const { return steps_; }

  // It ends with its first thread.
  Process& start_process(Machine& machine, std::string name, std::function<void()> main);
  // As SIGKILL does: nothing is unwound. It does not return to a thread of that process.
  void kill(Process& process);
  // Kills all its processes, the caller's last, after `then`.
  void halt(Machine& machine, const std::function<void()>& then);

  uint64_t start_thread(Process& process, std::function<void()> work);
  static uint64_t thread_id();
  void join(uint64_t thread);

  // False if `deadline` came before a `wake` of that address.
  bool wait(const void* address, Micros deadline = never);
  void wake(const void* address);
  void sleep(Micros time) { wait(nullptr, now_ + time); }
  // Time passes, and nobody else gets a turn.
  void spend(Micros time) { now_ += time; }
  // `event` runs on no thread, so it cannot wait.
  void after(Micros time, std::function<void()> event) { events_.emplace(now_ + time, std::move(event)); }

  // Takes steps until `is_over`, which is asked after each.
  void run(const std::function<bool()>& is_over);

 private:
  struct Thread;
  Scheduler();
  Thread* choose_thread();
  void resume(Thread& thread);
  static void suspend();
  void mark_dead(Process& process);
  static void enter_thread();

  static inline Thread* running = nullptr;
  Dice dice_{0};
  Micros now_ = 1h;
  int64_t steps_ = 0;
  uint64_t last_thread_ = 1;
  std::vector<std::unique_ptr<Process>> processes_;
  std::vector<Thread*> threads_;
  std::vector<Thread*> spare_threads_;
  std::vector<Thread*> ready_;
  std::multimap<Micros, std::function<void()>> events_;
};

inline Scheduler& scheduler() { return Scheduler::only(); }
inline Dice& dice() { return scheduler().dice(); }

}  // namespace rehome::sim
