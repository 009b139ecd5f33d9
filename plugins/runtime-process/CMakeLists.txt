rehome_bundled_plugin(rehome_plugin_common Poco::Net ${CMAKE_DL_LIBS})

add_executable(app-supervisor supervisor/app_log.cpp supervisor/main.cpp supervisor/watch.cpp)
target_link_libraries(app-supervisor PRIVATE runtime-process-parts)
set_target_properties(app-supervisor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(runtime-process app-supervisor)
