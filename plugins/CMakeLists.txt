file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(rehome_plugin_common STATIC ${common_sources})
target_link_libraries(rehome_plugin_common PUBLIC rehome_model PRIVATE zstd::libzstd_shared)

file(GLOB runtime_sources CONFIGURE_DEPENDS common/runtime/*.cpp)
add_library(rehome_runtime_common STATIC ${runtime_sources})
target_link_libraries(rehome_runtime_common PUBLIC rehome_plugin_common PRIVATE Poco::Net)
rehome_compile_in_batches(rehome_runtime_common)

add_custom_target(plugins)
# Only what the demo loads, since a new user waits for its build.
add_custom_target(demo-plugins)
add_dependencies(demo-plugins source sealer landing rollback watch replica archive store-dir registry settings
                 builds standby exporter pruner runtime-process event-log)

# Builds the folder's sources as the bundled plugin of the folder's name. The arguments are the libraries
# that it links. Everything but plugin.cpp also forms the library NAME-parts, for unit tests.
function(rehome_bundled_plugin)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB parts CONFIGURE_DEPENDS *.cpp)
  list(FILTER parts EXCLUDE REGEX "/plugin\\.cpp$")
  if(parts)
    add_library(${name}-parts STATIC ${parts})
    target_link_libraries(${name}-parts PUBLIC rehome_model ${ARGN})
    rehome_compile_in_batches(${name}-parts)
  else()
    add_library(${name}-parts INTERFACE)
    target_link_libraries(${name}-parts INTERFACE rehome_model ${ARGN})
  endif()
  rehome_shared_object(${name} NAME ${name} DIRECTORY ${REHOME_PLUGIN_DIR} SOURCES plugin.cpp LINK ${name}-parts)
  add_dependencies(plugins ${name})
endfunction()

# Pagers link nothing private to rehome, so that a copy of one builds against an installation.
file(GLOB pager_sources CONFIGURE_DEPENDS pager-common/*.cpp)
add_library(rehome_pager_common STATIC ${pager_sources})
target_include_directories(rehome_pager_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(rehome_pager_common PUBLIC rehome_sdk PRIVATE OpenSSL::SSL Threads::Threads)
target_compile_definitions(rehome_pager_common PRIVATE PAGER_VERSION="${PROJECT_VERSION}")
rehome_compile_in_batches(rehome_pager_common)

# Builds the folder's sources as the bundled pager of the folder's name.
function(rehome_bundled_pager)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  rehome_shared_object(${name} NAME ${name} DIRECTORY ${REHOME_PLUGIN_DIR} SOURCES ${sources}
                       LINK rehome_pager_common)
  add_dependencies(plugins ${name})
endfunction()

file(GLOB plugin_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS plugin_lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
