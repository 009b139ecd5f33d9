# What several plugins share, one subject each. .ci/layering.py checks the order.
rehome_library(lib_sqlite lib/sqlite PUBLIC rehome_box)
rehome_library(lib_files lib/files PUBLIC rehome_lib_sqlite)
rehome_library(lib_store lib/store PUBLIC rehome_box)
rehome_library(lib_process lib/process PUBLIC rehome_lib_files)
rehome_library(lib_role lib/role PUBLIC rehome_lib_files)
rehome_library(lib_transfer lib/transfer PUBLIC rehome_lib_role PRIVATE zstd::libzstd_shared)
rehome_library(lib_runtime lib/runtime PUBLIC rehome_lib_process rehome_lib_role PRIVATE rehome_http)
rehome_library(lib_service lib/service PUBLIC rehome_lib_runtime)

# Runs the commands of `rehome instance exec`, for every runtime.
add_executable(app-exec lib/runtime/app_exec/main.cpp lib/runtime/app_exec/terminal.cpp
                        lib/runtime/process_tree.cpp lib/process/processes.cpp)
target_link_libraries(app-exec PRIVATE rehome_os)
rehome_compile_as_one(app-exec)
set_target_properties(app-exec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(rehome_lib_runtime app-exec)

add_custom_target(plugins)
# Only what the demo loads, since a new user waits for its build.
add_custom_target(demo-plugins)
add_dependencies(demo-plugins source sealer landing rollback watch replica archive store-dir registry settings
                 builds standby evictor exporter pruner runtime-process event-log edge)

# Builds the folder's sources as the bundled plugin of the folder's name. The arguments are the libraries
# that it links. Everything but plugin.cpp also forms the library NAME-parts, for unit tests.
function(rehome_bundled_plugin)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB parts CONFIGURE_DEPENDS *.cpp)
  list(FILTER parts EXCLUDE REGEX "/plugin\\.cpp$")
  if(parts)
    add_library(${name}-parts STATIC ${parts})
    target_link_libraries(${name}-parts PUBLIC rehome_box ${ARGN})
    rehome_compile_as_one(${name}-parts)
  else()
    add_library(${name}-parts INTERFACE)
    target_link_libraries(${name}-parts INTERFACE rehome_box ${ARGN})
  endif()
  rehome_shared_object(${name} NAME ${name} DIRECTORY ${REHOME_PLUGIN_DIR} SOURCES plugin.cpp LINK ${name}-parts)
  add_dependencies(plugins ${name})
endfunction()

# This library is installed with the SDK, so that a copy of a pager builds outside this project.
rehome_library(lib_pager lib/pager PUBLIC rehome_sdk rehome_http PRIVATE OpenSSL::Crypto)
target_compile_definitions(rehome_lib_pager PRIVATE PAGER_VERSION="${PROJECT_VERSION}")
set_target_properties(rehome_lib_pager PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Builds the folder's sources as the bundled pager of the folder's name.
function(rehome_bundled_pager)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  rehome_shared_object(${name} NAME ${name} DIRECTORY ${REHOME_PLUGIN_DIR} SOURCES ${sources}
                       LINK rehome_lib_pager)
  rehome_compile_as_one(${name})
  add_dependencies(plugins ${name})
endfunction()

add_subdirectory(testing)

file(GLOB plugin_lists CONFIGURE_DEPENDS */*/CMakeLists.txt)
foreach(list IN LISTS plugin_lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
