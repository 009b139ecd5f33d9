rehome_test(store_dir_test LOADS store-dir)
target_sources(store_dir_test PRIVATE ../store_suite.cpp)
