rehome_test(store_s3_test LINK store-s3-parts LOADS store-s3 store-dir)

# It needs a real server, so tests/e2e/test_s3_conformance.py runs it.
add_executable(store_s3_conformance conformance/main.cpp ../store_suite.cpp)
target_link_libraries(store_s3_conformance PRIVATE rehome_test_kit)
add_dependencies(store_s3_conformance store-s3)
