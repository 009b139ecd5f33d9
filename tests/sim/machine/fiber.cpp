// A fortified longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE
#include "tests/sim/machine/fiber.h"

#include <cxxabi.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace rehome::sim {
namespace {

constexpr size_t stack_size = size_t{1} << 20U;
constexpr size_t guard_size = size_t{64} << 10U;

// AddressSanitizer has to be told which stack is in use.
#ifdef __SANITIZE_ADDRESS__
void depart_for(const void* stack, size_t size) { __sanitizer_start_switch_fiber(nullptr, stack, size); }
void arrive_from(const void** stack, size_t* size) { __sanitizer_finish_switch_fiber(nullptr, stack, size); }
void forget_frames(char* stack) { ASAN_UNPOISON_MEMORY_REGION(stack, stack_size); }
#else
void depart_for(const void* /*stack*/, size_t /*size*/) {}
void arrive_from(const void** /*stack*/, size_t* /*size*/) {}
void forget_frames(char* /*stack*/) {}
#endif

char* map_stack() {
  void* mapped = ::mmap(nullptr, guard_size + stack_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (mapped == MAP_FAILED || ::mprotect(mapped, guard_size, PROT_NONE) != 0) std::abort();
  return static_cast<char*>(mapped) + guard_size;
}

}  // namespace

Fiber::Fiber() : stack_(map_stack()) {}

void Fiber::begin_anew(void (*entry)()) {
  forget_frames(stack_);
  entry_ = entry;
  has_begun_ = false;
  exceptions_ = {};
}

void Fiber::swap_thread_state() {
  std::swap(errno, errno_);
  std::swap(*reinterpret_cast<std::array<void*, 2>*>(abi::__cxa_get_globals()), exceptions_);
}

void Fiber::begin() {
  static Fiber* beginning = nullptr;
  beginning = this;
  ucontext_t context{};
  ::getcontext(&context);
  context.uc_stack = {.ss_sp = stack_, .ss_size = stack_size};
  const auto run = [] {
    arrive_from(&beginning->outer_stack_, &beginning->outer_size_);
    beginning->entry_();
  };
  ::makecontext(&context, run, 0);
  ::setcontext(&context);
}

void Fiber::enter() {
  swap_thread_state();
  depart_for(stack_, stack_size);
  if (_setjmp(outer_) == 0) {
    if (!std::exchange(has_begun_, true)) begin();
    _longjmp(own_, 1);
  }
  arrive_from(nullptr, nullptr);
  swap_thread_state();
}

void Fiber::leave() {
  depart_for(outer_stack_, outer_size_);
  if (_setjmp(own_) == 0) _longjmp(outer_, 1);
  arrive_from(&outer_stack_, &outer_size_);
}

}  // namespace rehome::sim
