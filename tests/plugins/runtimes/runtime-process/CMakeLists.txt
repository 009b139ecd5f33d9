rehome_test(runtime_process_test LINK rehome_lib_process LOADS runtime-process)
target_compile_definitions(runtime_process_test PRIVATE WEB_APP="${CMAKE_CURRENT_SOURCE_DIR}/web_app.py")
