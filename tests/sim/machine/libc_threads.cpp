// Threads, locks and time, as simulated processes find them in the C library.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <cerrno>
#include <cstdlib>

#include "tests/sim/machine/scheduler.h"
#include "tests/sim/machine/stand_in.h"

namespace rehome::sim {
namespace {

bool is_simulated() { return Scheduler::caller() != nullptr; }

Micros time_by(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? scheduler().wall_time()
                                                                   : scheduler().now();
}

Micros span_of(const timespec& time) {
  return std::min<Micros>(never, std::chrono::seconds(std::min<int64_t>(time.tv_sec, never / 1s))) +
         Micros((time.tv_nsec + 999) / 1000);
}

Micros deadline_at(const timespec& time, clockid_t clock) {
  return span_of(time) - time_by(clock) + scheduler().now();
}

// The program has one real thread, so a mutex needs no more than these fields, inside or outside.
bool try_lock(pthread_mutex_t& mutex) {
  const int self = static_cast<int>(Scheduler::thread_id());
  const bool is_recursive = (mutex.__data.__kind & 3) == PTHREAD_MUTEX_RECURSIVE;
  if (mutex.__data.__count > 0 && (!is_recursive || mutex.__data.__owner != self)) return false;
  mutex.__data.__owner = self;
  ++mutex.__data.__count;
  return true;
}

void lock(pthread_mutex_t& mutex) {
  while (!try_lock(mutex)) {
    if (!is_simulated()) std::abort();
    mutex.__data.__lock = 1;
    scheduler().wait(&mutex);
  }
}

void unlock(pthread_mutex_t& mutex) {
  if (--mutex.__data.__count == 0 && std::exchange(mutex.__data.__lock, 0) != 0) scheduler().wake(&mutex);
}

int await(pthread_cond_t* condition, pthread_mutex_t& mutex, Micros deadline) {
  unlock(mutex);
  const bool was_woken = scheduler().wait(condition, deadline);
  lock(mutex);
  return was_woken ? 0 : ETIMEDOUT;
}

long futex(const int* word, int operation, int expected, const timespec* timeout) {
  const int command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE) {
    scheduler().wake(word);
    return 0;
  }
  if (*word != expected) return failing_with(EAGAIN);
  Micros deadline = never;
  if (timeout != nullptr && command == FUTEX_WAIT) deadline = scheduler().now() + span_of(*timeout);
  if (timeout != nullptr && command == FUTEX_WAIT_BITSET)
    deadline =
        deadline_at(*timeout, (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC);
  return scheduler().wait(word, deadline) ? 0 : failing_with(ETIMEDOUT);
}

}  // namespace

STAND_IN(int, pthread_create,
         (pthread_t * id, const void* /*attributes*/, void* (*work)(void*), void* argument)) {
  if (!is_simulated()) return EAGAIN;
  *id = scheduler().start_thread(*Scheduler::caller(), [work, argument] { work(argument); });
  return 0;
}
STAND_IN(int, pthread_join, (pthread_t id, void** /*result*/)) {
  scheduler().join(id);
  return 0;
}
STAND_IN(int, pthread_detach, (pthread_t /*id*/)) { return 0; }
STAND_IN(pthread_t, pthread_self, ()) {
  return is_simulated() ? Scheduler::thread_id() : REAL(pthread_self)();
}

STAND_IN(int, pthread_mutex_trylock, (pthread_mutex_t * mutex)) { return try_lock(*mutex) ? 0 : EBUSY; }
STAND_IN(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  lock(*mutex);
  return 0;
}
STAND_IN(int, pthread_mutex_unlock, (pthread_mutex_t * mutex)) {
  unlock(*mutex);
  return 0;
}

STAND_IN(int, pthread_cond_wait, (pthread_cond_t * condition, pthread_mutex_t* mutex)) {
  return await(condition, *mutex, never);
}
STAND_IN(int, pthread_cond_timedwait,
         (pthread_cond_t * condition, pthread_mutex_t* mutex, const timespec* until)) {
  return await(condition, *mutex, deadline_at(*until, CLOCK_REALTIME));
}
STAND_IN(int, pthread_cond_clockwait,
         (pthread_cond_t * condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* until)) {
  return await(condition, *mutex, deadline_at(*until, clock));
}
STAND_IN(int, pthread_cond_broadcast, (pthread_cond_t * condition)) {
  scheduler().wake(condition);
  return 0;
}
// The others are woken for nothing, as POSIX allows.
STAND_IN(int, pthread_cond_signal, (pthread_cond_t * condition)) {
  return stand_in_pthread_cond_broadcast(condition);
}

STAND_IN(int, pthread_once, (pthread_once_t * once, void (*work)())) {
  enum { waiting_for_work, working, done };
  while (*once == working) scheduler().wait(once);
  if (*once == done) return 0;
  *once = working;
  work();
  *once = done;
  if (is_simulated()) scheduler().wake(once);
  return 0;
}

STAND_IN(long, syscall, (long number, void* a, long b, long c, void* d, long e, long f)) {
  if (!is_simulated() || number != SYS_futex) return REAL(syscall)(number, a, b, c, d, e, f);
  return futex(static_cast<int*>(a), static_cast<int>(b), static_cast<int>(c), static_cast<timespec*>(d));
}

STAND_IN(int, nanosleep, (const timespec* time, timespec* left)) {
  if (!is_simulated()) return REAL(nanosleep)(time, left);
  scheduler().sleep(span_of(*time));
  return 0;
}
STAND_IN(int, usleep, (unsigned micros)) {
  const timespec time{micros / 1'000'000, static_cast<long>(micros % 1'000'000) * 1000};
  return stand_in_nanosleep(&time, nullptr);
}
STAND_IN(int, sched_yield, ()) { return stand_in_usleep(1); }

STAND_IN(int, clock_gettime, (clockid_t clock, timespec* reading)) {
  if (!is_simulated()) return REAL(clock_gettime)(clock, reading);
  *reading = timespec_of(time_by(clock));
  return 0;
}
STAND_IN(int, gettimeofday, (timeval * reading, void* /*zone*/)) {
  timespec now{};
  stand_in_clock_gettime(CLOCK_REALTIME, &now);
  *reading = {now.tv_sec, now.tv_nsec / 1000};
  return 0;
}
STAND_IN(time_t, time, (time_t * reading)) {
  timespec now{};
  stand_in_clock_gettime(CLOCK_REALTIME, &now);
  if (reading != nullptr) *reading = now.tv_sec;
  return now.tv_sec;
}

// Every simulated process is root's, on two cores, and can start no other program and open no socket.
STAND_IN(pid_t, getpid, ()) { return is_simulated() ? Scheduler::caller()->id : REAL(getpid)(); }
STAND_IN(uid_t, geteuid, ()) { return is_simulated() ? 0 : REAL(geteuid)(); }
STAND_IN(gid_t, getegid, ()) { return is_simulated() ? 0 : REAL(getegid)(); }
STAND_IN(int, get_nprocs, ()) { return is_simulated() ? 2 : REAL(get_nprocs)(); }
STAND_IN(int, setpriority, (int /*kind*/, id_t /*who*/, int /*niceness*/)) { return 0; }
STAND_IN(pid_t, fork, ()) { return is_simulated() ? failing_with(ENOSYS) : REAL(fork)(); }
// No thread gets a descriptor table of its own, and the simulator's real descriptors must stay open.
STAND_IN(int, close_range, (unsigned first, unsigned last, int flags)) {
  return is_simulated() ? 0 : REAL(close_range)(first, last, flags);
}
STAND_IN(int, socket, (int /*domain*/, int /*type*/, int /*protocol*/)) { return failing_with(ENOSYS); }
STAND_IN(int, socketpair, (int /*domain*/, int /*type*/, int /*protocol*/, int* /*ends*/)) {
  return failing_with(ENOSYS);
}

}  // namespace rehome::sim
