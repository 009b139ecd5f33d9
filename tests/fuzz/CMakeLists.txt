file(GLOB targets CONFIGURE_DEPENDS *.cpp)
add_library(fuzz-targets STATIC ${targets})
target_link_libraries(fuzz-targets PUBLIC rehome_protocol archive-parts replica-parts rehome_edge_rules)
rehome_compile_as_one(fuzz-targets)

add_executable(fuzz_test engine/seeds_test.cpp)
target_link_libraries(fuzz_test PRIVATE fuzz-targets rehome_test_kit)
gtest_discover_tests(fuzz_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)

# Only `./dev fuzz` builds it, with Clang.
add_executable(fuzzer EXCLUDE_FROM_ALL engine/libfuzzer.cpp)
target_link_libraries(fuzzer PRIVATE fuzz-targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
