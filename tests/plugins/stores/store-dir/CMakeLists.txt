rehome_test(store_dir_test LINK store-dir-parts LOADS store-dir)
# The plugin is to call the test's fsync.
set_target_properties(store_dir_test PROPERTIES ENABLE_EXPORTS ON)
