# What people test with; see docs/testing.md. The fakes use only the public headers. They have a folder of their
# own, since a bundled plugin cannot extend a hook.
function(rehome_installed_fake name source)
  rehome_shared_object(testing-${name} NAME ${name} DIRECTORY ${REHOME_PLUGIN_DIR}-testing SOURCES ${source})
  install(TARGETS testing-${name} DESTINATION lib/rehome-testing COMPONENT runtime)
  add_dependencies(plugins testing-${name})
endfunction()

rehome_installed_fake(recorder recorder.c)
rehome_installed_fake(faults faults.cpp)
rehome_installed_fake(lossy-store lossy_store.cpp)

add_executable(sample-app sample_app.cpp)
target_link_libraries(sample-app PRIVATE SQLite::SQLite3)
set_target_properties(sample-app PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(plugins sample-app)
