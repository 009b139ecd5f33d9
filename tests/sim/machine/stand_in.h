// Taking the place of a library's function, for the whole program and all that it loads.
#pragma once

#include <dlfcn.h>

#include <cerrno>

namespace rehome::sim {

inline int failing_with(int number) {
  errno = number;
  return -1;
}

}  // namespace rehome::sim

// Followed by the body. The name in C++ differs, so that no declaration of the library's is in the way.
// NOLINTBEGIN(bugprone-macro-parentheses): a type and a list of parameters.
#define STAND_IN(result, name, parameters)                                                    \
  extern "C" [[gnu::visibility("default")]] result stand_in_##name parameters __asm__(#name); \
  extern "C" result stand_in_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

// The function that it stands in for.
#define REAL(name)                                              \
  ([] {                                                         \
    static void* const found = ::dlsym(RTLD_NEXT, #name);       \
    return reinterpret_cast<decltype(&stand_in_##name)>(found); \
  }())
