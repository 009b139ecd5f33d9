rehome_test(registry_test LINK SQLite::SQLite3 LOADS registry)
# The plugin and SQLite are to call the test's fsync.
set_target_properties(registry_test PROPERTIES ENABLE_EXPORTS ON)
