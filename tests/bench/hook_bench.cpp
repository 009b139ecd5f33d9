// What one call of a hook costs, from typed arguments through the hook table and the C ABI to a typed result.
#include <benchmark/benchmark.h>

#include "sdk/cpp/hooks/data.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

// The replica answers this from memory, so the call is all that is measured.
void call_of_a_bundled_plugin(benchmark::State& state) {
  TestBox box;
  const FollowedHost request{must(HostName::parse("shop.example.com"))};
  must(box.context().call(hooks::replica_readers, request));
  while (state.KeepRunning()) benchmark::DoNotOptimize(box.context().call(hooks::replica_readers, request));
}
BENCHMARK(call_of_a_bundled_plugin);

}  // namespace
}  // namespace rehome::testing

BENCHMARK_MAIN();
