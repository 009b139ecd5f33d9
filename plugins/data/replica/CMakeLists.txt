# The code that the plugin shares with wal-follower. It is a library of its own because the plugin's other
# files are compiled as one object, which would make the follower load SQLite and zstd.
rehome_library(replica_wal wal PUBLIC rehome_lib_sqlite)

rehome_bundled_plugin(rehome_replica_wal rehome_lib_process rehome_lib_transfer SQLite::SQLite3
  ${CMAKE_DL_LIBS})

add_executable(wal-follower follower/attached_wal.cpp follower/database_watcher.cpp follower/file_events.cpp
  follower/main.cpp follower/wal_tail.cpp)
target_link_libraries(wal-follower PRIVATE rehome_replica_wal)
rehome_compile_as_one(wal-follower)
set_target_properties(wal-follower PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(replica wal-follower)

# It compiles processes.cpp itself, because rehome_lib_process is one object file that would bring in OpenSSL.
add_executable(app-resumer resumer/main.cpp ${PROJECT_SOURCE_DIR}/plugins/lib/process/processes.cpp)
target_link_libraries(app-resumer PRIVATE rehome_os)
rehome_compile_as_one(app-resumer)
set_target_properties(app-resumer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(replica app-resumer)
