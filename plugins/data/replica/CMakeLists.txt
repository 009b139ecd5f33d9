rehome_bundled_plugin(rehome_lib_process rehome_lib_transfer SQLite::SQLite3 ${CMAKE_DL_LIBS})

add_executable(wal-follower follower/attachment.cpp follower/listener.cpp follower/main.cpp
  follower/session.cpp follower/tail.cpp follower/watch.cpp)
target_link_libraries(wal-follower PRIVATE replica-parts)
rehome_compile_as_one(wal-follower)
set_target_properties(wal-follower PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(replica wal-follower)

add_executable(app-resumer resumer/main.cpp)
target_link_libraries(app-resumer PRIVATE rehome_lib_process)
set_target_properties(app-resumer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(replica app-resumer)
