// The parsers that were written here, as targets for a fuzzer. Each takes any bytes, and ends the process if
// its parser breaks a promise.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace rehome::fuzzing {

struct Target {
  std::string_view name;
  // Says whether the parser took the input.
  bool (*run)(std::string_view input);
  // Inputs that it takes, to start from.
  std::vector<std::string> (*seeds)();
};

Target age_target();
Target env_target();
Target files_target();
Target pages_target();
Target record_target();
Target seal_target();
Target wal_target();

inline std::vector<Target> all_targets() {
  return {age_target(),    env_target(),  files_target(), pages_target(),
          record_target(), seal_target(), wal_target()};
}

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

}  // namespace rehome::fuzzing
