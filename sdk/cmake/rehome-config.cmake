# find_package(rehome) gives:
#
#   rehome::sdk                              the headers
#   rehome::kit                              the fake host of rehome/kit.h, for tests
#   rehome_add_plugin(NAME SOURCE...)        the target NAME, which builds NAME.so
#   rehome_add_plugin_test(NAME SOURCE...)   the program NAME-test, which CTest runs with the path of NAME.so
#
# find_package(rehome COMPONENTS typed) also gives these, which need C++20, fmt, tl::expected and OpenSSL:
#
#   rehome::typed                            rehome/typed.hpp, and the HTTP client
#   rehome::pager                            rehome/pager.hpp
#
# Every path is relative to this file, so the prefix can move.
if(CMAKE_VERSION VERSION_LESS 3.17)
  set(rehome_FOUND FALSE)
  set(rehome_NOT_FOUND_MESSAGE "rehome's package needs CMake 3.17 or later")
  return()
endif()

get_filename_component(_rehome_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_rehome_prefix "${_rehome_prefix}/../../.." ABSOLUTE)
if(NOT TARGET rehome::sdk)
  add_library(rehome::sdk INTERFACE IMPORTED)
  set_target_properties(rehome::sdk PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_rehome_prefix}/include")
  add_library(rehome::kit STATIC IMPORTED)
  set_target_properties(rehome::kit PROPERTIES IMPORTED_LOCATION "${_rehome_prefix}/lib/librehome-kit.a"
                                               INTERFACE_LINK_LIBRARIES "rehome::sdk;-pthread;${CMAKE_DL_LIBS}")
endif()
foreach(_rehome_component IN LISTS rehome_FIND_COMPONENTS)
  if(_rehome_component STREQUAL "typed")
    include("${CMAKE_CURRENT_LIST_DIR}/rehome-typed.cmake")
  elseif(rehome_FIND_REQUIRED_${_rehome_component})
    set(rehome_FOUND FALSE)
    set(rehome_NOT_FOUND_MESSAGE "rehome has no component '${_rehome_component}'. Its only one is 'typed'.")
  endif()
endforeach()
unset(_rehome_prefix)

function(rehome_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
                                           VISIBILITY_INLINES_HIDDEN ON)
  target_link_libraries(${name} PRIVATE rehome::sdk)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${name} PRIVATE cxx_std_17)
  endif()
  # Hidden visibility alone still exports the standard library's templates, and static libraries' symbols.
  target_link_options(${name} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
endfunction()

function(rehome_add_plugin_test name)
  add_executable(${name}-test ${ARGN})
  target_link_libraries(${name}-test PRIVATE rehome::kit)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${name}-test PRIVATE cxx_std_17)
  endif()
  add_dependencies(${name}-test ${name})
  add_test(NAME ${name} COMMAND ${name}-test $<TARGET_FILE:${name}>)
endfunction()
