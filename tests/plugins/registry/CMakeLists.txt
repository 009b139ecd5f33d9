rehome_test(registry_test LINK SQLite::SQLite3 LOADS registry)
