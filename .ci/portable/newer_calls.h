// The system calls that rehome uses and for which glibc 2.28 has no wrapper or name.
#pragma once

#include <linux/close_range.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYS_pidfd_getfd __NR_pidfd_getfd
#define SYS_pidfd_open __NR_pidfd_open
#define SYS_pidfd_send_signal __NR_pidfd_send_signal

inline int close_range(unsigned first, unsigned last, int flags) {
  return static_cast<int>(syscall(__NR_close_range, first, last, flags));
}

inline pid_t gettid() { return static_cast<pid_t>(syscall(__NR_gettid)); }
