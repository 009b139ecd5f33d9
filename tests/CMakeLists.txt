find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests spend their time in the product's code, so their own is built for a quick compile.
set(CMAKE_CXX_FLAGS_RELEASE "-O0")
set(REHOME_FAKE_DIR ${PROJECT_BINARY_DIR}/tests/fakes)

file(GLOB kit_sources CONFIGURE_DEPENDS kit/*.cpp)
add_library(rehome_test_kit STATIC ${kit_sources})
target_link_libraries(rehome_test_kit PUBLIC rehome_host GTest::gmock GTest::gtest_main rapidcheck)
rehome_compile_as_one(rehome_test_kit)
target_compile_definitions(rehome_test_kit PRIVATE REHOME_BUILD_DIR="${PROJECT_BINARY_DIR}")

# Builds the folder's sources as the test program NAME. LINK lists libraries, and LOADS the plugins it loads.
function(rehome_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK;LOADS")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE rehome_test_kit ${arg_LINK})
  rehome_compile_as_one(${name})
  if(arg_LOADS)
    add_dependencies(${name} ${arg_LOADS})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

file(GLOB test_lists CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt */*/*/CMakeLists.txt)
foreach(list IN LISTS test_lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
