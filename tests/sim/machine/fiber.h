// A stack of its own, on which work can be left and taken up again.
#pragma once

#include <array>
#include <csetjmp>
#include <cstddef>

namespace rehome::sim {

class Fiber {
 public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Forgets whatever it was doing. `entry` must not return.
  void begin_anew(void (*entry)());
  // Runs it until it calls `leave`.
  void enter();
  void leave();

 private:
  void begin();
  void swap_thread_state();

  char* stack_;
  // Unlike swapcontext, a jump makes no system call.
  std::jmp_buf own_{};
  std::jmp_buf outer_{};
  bool has_begun_ = false;
  void (*entry_)() = nullptr;
  const void* outer_stack_ = nullptr;
  size_t outer_size_ = 0;
  // What the runtime keeps for each real thread: errno, and the exceptions in flight.
  int errno_ = 0;
  std::array<void*, 2> exceptions_{};
};

}  // namespace rehome::sim
