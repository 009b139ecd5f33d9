rehome_bundled_plugin(rehome_lib_runtime ${CMAKE_DL_LIBS})

# It starts within a move's pause, and binding shared libraries would be most of its time there. So it takes
# only the files that it needs.
add_executable(app-supervisor supervisor/main.cpp supervisor_channel.cpp process_tree.cpp)
target_link_libraries(app-supervisor PRIVATE rehome_lib_process)
rehome_compile_as_one(app-supervisor)
set_target_properties(app-supervisor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(runtime-process app-supervisor)
