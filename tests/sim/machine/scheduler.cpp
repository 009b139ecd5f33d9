#include "tests/sim/machine/scheduler.h"

#include <sys/single_threaded.h>

#include <algorithm>

#include "tests/sim/machine/fiber.h"

namespace rehome::sim {

struct Scheduler::Thread {
  uint64_t id = 0;
  Process* process = nullptr;
  std::function<void()> work;
  const void* awaited = nullptr;
  Micros ready_at{0};
  bool was_woken = false;
  bool has_ended = false;
  Fiber fiber;
};

// The C++ library leaves out some of its waking in a process that it takes to have one thread.
Scheduler::Scheduler() { __libc_single_threaded = 0; }

// Never destroyed, as its threads are never unwound.
Scheduler& Scheduler::only() {
  static Scheduler& made = *new Scheduler;
  return made;
}

Process* Scheduler::caller() { return running != nullptr ? running->process : nullptr; }

uint64_t Scheduler::thread_id() { return running != nullptr ? running->id : 1; }

Micros Scheduler::wall_time() const { return 1'800'000'000s + now_; }

Process& Scheduler::start_process(Machine& machine, std::string name, std::function<void()> main) {
  const int id = 100 + static_cast<int>(processes_.size());
  Process& process = *processes_.emplace_back(std::make_unique<Process>(id, std::move(name), &machine));
  start_thread(process, [this, &process, work = std::move(main)] {
    work();
    kill(process);
  });
  return process;
}

void Scheduler::mark_dead(Process& process) {
  process.is_alive = false;
  process.descriptors.close_all();
  wake(&process);
}

void Scheduler::kill(Process& process) {
  mark_dead(process);
  if (caller() == &process) suspend();
}

void Scheduler::halt(Machine& machine, const std::function<void()>& then) {
  for (const std::unique_ptr<Process>& process : processes_) {
    if (process->machine == &machine && process->is_alive) mark_dead(*process);
  }
  then();
  if (caller() != nullptr && !caller()->is_alive) suspend();
}

uint64_t Scheduler::start_thread(Process& process, std::function<void()> work) {
  if (spare_threads_.empty()) spare_threads_.push_back(new Thread);
  Thread& thread = *threads_.emplace_back(spare_threads_.back());
  spare_threads_.pop_back();
  thread.id = ++last_thread_;
  thread.process = &process;
  thread.work = std::move(work);
  thread.awaited = nullptr;
  thread.ready_at = now_ + dice_.between(10us, 500us);
  thread.has_ended = false;
  thread.fiber.begin_anew(enter_thread);
  return thread.id;
}

void Scheduler::enter_thread() {
  running->work();
  running->has_ended = true;
  only().wake(running);
  suspend();
}

void Scheduler::join(uint64_t thread) {
  const auto found = std::ranges::find(threads_, thread, &Thread::id);
  if (found != threads_.end() && !(*found)->has_ended) wait(*found);
}

bool Scheduler::wait(const void* address, Micros deadline) {
  Thread& thread = *running;
  thread.awaited = address;
  thread.ready_at = std::max(deadline, now_ + 1us);
  thread.was_woken = false;
  suspend();
  return thread.was_woken;
}

void Scheduler::wake(const void* address) {
  for (Thread* thread : threads_) {
    if (thread->awaited != address) continue;
    thread->awaited = nullptr;
    thread->was_woken = true;
    thread->ready_at = now_ + dice_.between(5us, 300us);
  }
}

void Scheduler::suspend() { running->fiber.leave(); }

void Scheduler::resume(Thread& thread) {
  thread.awaited = nullptr;
  running = &thread;
  thread.fiber.enter();
  running = nullptr;
  ++steps_;
}

// Null when none is ready. The time is then that of whatever comes next.
Scheduler::Thread* Scheduler::choose_thread() {
  std::erase_if(threads_, [this](Thread* thread) {
    if (!thread->has_ended && thread->process->is_alive) return false;
    spare_threads_.push_back(thread);
    return true;
  });
  Micros next = events_.empty() ? never : events_.begin()->first;
  ready_.clear();
  for (Thread* thread : threads_) {
    const Micros at = std::max(thread->ready_at, thread->process->machine->frozen_until);
    if (at <= now_) ready_.push_back(thread);
    next = std::min(next, at);
  }
  if (!ready_.empty()) return dice_.pick(ready_);
  now_ = std::max(now_, next);
  return nullptr;
}

void Scheduler::run(const std::function<bool()>& is_over) {
  while (!is_over()) {
    if (!events_.empty() && events_.begin()->first <= now_) {
      events_.extract(events_.begin()).mapped()();
    } else if (Thread* thread = choose_thread()) {
      resume(*thread);
    }
  }
}

}  // namespace rehome::sim
