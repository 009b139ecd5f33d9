rehome_test(console_test LINK rehome_console OpenSSL::SSL LOADS store-dir)
target_compile_definitions(console_test PRIVATE OPENAPI_FILE="${PROJECT_SOURCE_DIR}/docs/openapi.json")
