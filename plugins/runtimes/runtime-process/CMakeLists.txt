rehome_bundled_plugin(rehome_lib_runtime ${CMAKE_DL_LIBS})

# app-supervisor starts during a move's pause, where loading shared libraries would take most of its time. It
# compiles processes.cpp itself, because rehome_lib_process is one object file that would bring in OpenSSL.
add_executable(app-supervisor supervisor/main.cpp supervisor_channel.cpp
                              ${PROJECT_SOURCE_DIR}/plugins/lib/runtime/process_tree.cpp
                              ${PROJECT_SOURCE_DIR}/plugins/lib/process/processes.cpp)
target_link_libraries(app-supervisor PRIVATE rehome_os)
rehome_compile_as_one(app-supervisor)
set_target_properties(app-supervisor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(runtime-process app-supervisor)
