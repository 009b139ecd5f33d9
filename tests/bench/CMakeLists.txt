# `./dev bench` builds it, and the linter reads its flags.
find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(hook_bench EXCLUDE_FROM_ALL hook_bench.cpp)
  target_compile_options(hook_bench PRIVATE -O2)
  target_link_libraries(hook_bench PRIVATE rehome_test_kit benchmark::benchmark)
  add_dependencies(hook_bench replica)
endif()
