# The public headers: all that a third party's plugin needs.
add_library(rehome_sdk INTERFACE)
target_include_directories(rehome_sdk INTERFACE include)

rehome_library(base cpp/base PUBLIC fmt::fmt tl::expected Threads::Threads
                             PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto)
# Compiled separately, so that a program which hashes nothing, such as app-supervisor, need not load OpenSSL.
set_source_files_properties(cpp/base/digest.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
rehome_library(http cpp/http PUBLIC rehome_base PRIVATE OpenSSL::SSL ${CMAKE_DL_LIBS})
target_include_directories(rehome_http SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
rehome_library(types cpp/types PUBLIC rehome_base)
target_compile_definitions(rehome_types PRIVATE REHOME_VERSION="${PROJECT_VERSION}")
rehome_library(hooks cpp/hooks PUBLIC rehome_types)
rehome_library(plugin cpp/plugin PUBLIC rehome_types rehome_sdk)

rehome_library(os internal/os PUBLIC rehome_base)
rehome_library(crypto internal/crypto PUBLIC rehome_os PRIVATE OpenSSL::Crypto)
rehome_library(env internal/env PUBLIC rehome_os)
rehome_library(schedule internal/schedule PUBLIC rehome_os rehome_types PRIVATE absl::time)
rehome_library(store internal/store PUBLIC rehome_crypto rehome_plugin)
rehome_library(box internal/box PUBLIC rehome_store rehome_env)

# Declares the shared object DIRECTORY/NAME.so, which exports the entry point and nothing else.
function(rehome_shared_object target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;DIRECTORY" "SOURCES;LINK")
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  add_library(${target} MODULE ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${arg_NAME} LINK_DEPENDS ${exports}
                                             LIBRARY_OUTPUT_DIRECTORY ${arg_DIRECTORY})
  target_link_libraries(${target} PRIVATE rehome_sdk ${arg_LINK})
  target_link_options(${target} PRIVATE -Wl,--version-script=${exports} -Wl,--no-undefined)
endfunction()

file(GLOB kit_sources CONFIGURE_DEPENDS kit/*.c)
add_library(rehome-kit STATIC ${kit_sources})
target_include_directories(rehome-kit PUBLIC kit/include PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rehome-kit PUBLIC rehome_sdk Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(rehome-kit PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Copies the files that the patterns match below BASE to the same places below DESTINATION.
function(rehome_lay_out destination base)
  get_filename_component(folder ${base} ABSOLUTE)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE patterns)
  file(GLOB names CONFIGURE_DEPENDS LIST_DIRECTORIES false RELATIVE ${folder} ${patterns})
  foreach(name IN LISTS names)
    configure_file(${folder}/${name} ${destination}/${name} COPYONLY)
  endforeach()
endfunction()

# With these, the build tree is a prefix that plugins can be built against.
set(package_dir ${PROJECT_BINARY_DIR}/lib/cmake/rehome)
rehome_lay_out(${PROJECT_BINARY_DIR}/include include rehome/*)
rehome_lay_out(${PROJECT_BINARY_DIR}/include kit/include rehome/*)
# The typed SDK's headers keep their paths below a folder of their own, so that they find each other.
set(typed_dir ${PROJECT_BINARY_DIR}/include/rehome/typed)
rehome_lay_out(${typed_dir} typed rehome/*)
rehome_lay_out(${typed_dir}/sdk . cpp/*/*.h internal/os/files.h)
rehome_lay_out(${typed_dir}/plugins ../plugins lib/pager/*.h)
set_target_properties(rehome_base rehome_http rehome_types rehome_hooks rehome_plugin rehome_os
                      PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
string(REGEX MATCH "^[0-9]+" fmt_major "${fmt_VERSION}")
configure_file(cmake/rehome-typed.cmake.in ${package_dir}/rehome-typed.cmake @ONLY)
rehome_lay_out(${package_dir} cmake rehome-config.cmake)
rehome_lay_out(${package_dir} . exports.map)
# `rehome plugin new` copies whatever an example holds, so a file that has left it must not linger.
file(REMOVE_RECURSE ${REHOME_SHARE_DIR}/examples)
rehome_lay_out(${REHOME_SHARE_DIR}/examples examples */*)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${package_dir}/rehome-config-version.cmake COMPATIBILITY AnyNewerVersion)
foreach(name rehome rehome-kit rehome-typed)
  configure_file(cmake/${name}.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc @ONLY)
endforeach()

# Never built here: the tests build the examples against an installation. This tells the linter their flags.
file(GLOB example_sources CONFIGURE_DEPENDS examples/*/*.c examples/*/*.cpp)
add_library(rehome_examples OBJECT EXCLUDE_FROM_ALL ${example_sources})
target_link_libraries(rehome_examples PRIVATE rehome-kit rehome_plugin)
target_include_directories(rehome_examples PRIVATE typed)
