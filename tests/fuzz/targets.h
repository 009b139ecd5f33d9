// The fuzz targets, one for each of rehome's own parsers. engine/ runs them under libFuzzer and as a unit
// test. A target accepts any bytes, and aborts the process if its parser breaks an invariant.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace rehome::fuzzing {

struct Target {
  std::string_view name;
  // Returns true if the parser accepted the input.
  bool (*run)(std::string_view input);
  // Returns valid inputs for the fuzzer to start from.
  std::vector<std::string> (*seeds)();
};

Target age_target();
Target env_target();
Target files_target();
Target http_target();
Target pages_target();
Target record_target();
Target seal_target();
Target wal_target();

inline std::vector<Target> all_targets() {
  return {age_target(),   env_target(),    files_target(), http_target(),
          pages_target(), record_target(), seal_target(),  wal_target()};
}

// Aborts with the text `promise` unless `holds`.
inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

}  // namespace rehome::fuzzing
