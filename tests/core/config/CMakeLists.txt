rehome_test(config_test)
target_compile_definitions(config_test PRIVATE REHOME_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
