cmake_minimum_required(VERSION 3.25)
project(rehome VERSION 0.1.0 LANGUAGES C CXX)

option(REHOME_TESTS "Build the tests and the fake plugins" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_C_STANDARD 99)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections -fstack-protector-strong)
add_link_options(-Wl,--gc-sections -Wl,--as-needed -Wl,-z,relro,-z,now)

# The tarball and `rehome box add` put the libraries that a machine lacks into lib/rehome-libraries. Unlike RUNPATH, a
# program's RPATH also serves what it loads, even a pinned plugin that has no path. A plugin gets none, since one
# that uses $ORIGIN has to be loaded from its own file, and would not survive that being overwritten.
set(REHOME_PROGRAM_RPATH "$ORIGIN/../lib/rehome-libraries;$ORIGIN/../rehome-libraries")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
add_link_options(-Wl,--disable-new-dtags)

set(REHOME_SANITIZE "" CACHE STRING "What follows -fsanitize=, such as address,undefined or thread")
if(REHOME_SANITIZE)
  include(tests/sanitize/sanitize.cmake)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
# Only its headers are used: sdk/cpp/http loads the library at run time.
find_package(CURL 7.87 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(zstd REQUIRED)
find_package(LibArchive REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(absl REQUIRED)
find_package(Poco REQUIRED COMPONENTS Net NetSSL XML)

# The build tree has the layout of an installation, so the program finds its parts the same way in both.
set(REHOME_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(REHOME_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/rehome)
set(REHOME_SHARE_DIR ${PROJECT_BINARY_DIR}/share/rehome)

# Most of a small file's cost is its headers and the templates that it instantiates, so a target's files are
# compiled as one. The private names of the files in one folder must therefore differ.
function(rehome_compile_as_one target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Builds the sources of FOLDER, except a main.cpp, as the static library rehome_NAME. The remaining arguments
# go to target_link_libraries.
function(rehome_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(rehome_${name} STATIC ${sources})
  target_include_directories(rehome_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(rehome_${name} ${ARGN})
  rehome_compile_as_one(rehome_${name})
endfunction()

add_subdirectory(sdk)
add_subdirectory(core)
add_subdirectory(plugins)
# So that `rehome` and `plugins` are all that is installed.
add_dependencies(plugins rehome-kit manual)
include(sdk/cmake/install.cmake)
if(REHOME_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
