// Linked into each program of a sanitized build, as some of them start with no environment.
// Reports go to files, so that one counts even where no test misses its process.
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#ifndef REHOME_REPORTS
#define REHOME_REPORTS "."
#endif

#pragma GCC visibility push(default)
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the sanitizers look for these
// names.

// Tests load plugins that are meant to die of these signals.
#define COMMON "log_path=" REHOME_REPORTS "/report handle_segv=0 handle_sigbus=0 allocator_may_return_null=1 "

const char* __asan_default_options(void) { return COMMON "check_initialization_order=1"; }
const char* __tsan_default_options(void) { return COMMON "second_deadlock_stack=1"; }
const char* __ubsan_default_options(void) { return "print_stacktrace=1"; }

#ifdef __SANITIZE_ADDRESS__
void __ubsan_get_current_report_data(const char** kind, const char** message, const char** file,
                                     unsigned* line, unsigned* column, char** address);

// Beside ASan, GCC's UBSan ignores log_path.
void __ubsan_on_report(void) {
  const char* kind = NULL;
  const char* message = NULL;
  const char* file = NULL;
  unsigned line = 0;
  unsigned column = 0;
  char* address = NULL;
  __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
  FILE* report = fopen(REHOME_REPORTS "/undefined", "a");
  if (report == NULL) return;
  fprintf(report, "SUMMARY: %s at %s:%u: %s\n", kind, file, line, message);
  fclose(report);
}
#endif

#ifdef __SANITIZE_THREAD__
const char* __tsan_default_suppressions(void) {
  // Its work runs with a descriptor table of its own, whose numbers TSan takes for the process's.
  return "race:plugins/lib/process/open_files.cpp\n"
         // A cache of libstdc++'s, to which every thread writes the same bytes.
         "race:std::ctype<char>::narrow\n";
}

// GCC 12's TSan does not see this lock being taken, with which std::timed_mutex waits.
int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const struct timespec* until) {
  const long long second = 1000000000;
  struct timespec now;
  struct timespec wall;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  const long long end =
      (until->tv_sec - now.tv_sec + wall.tv_sec) * second + until->tv_nsec - now.tv_nsec + wall.tv_nsec;
  const struct timespec by_wall = {end / second, end % second};
  return pthread_mutex_timedlock(mutex, &by_wall);
}
#endif

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#pragma GCC visibility pop
