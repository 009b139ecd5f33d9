cmake_minimum_required(VERSION 3.17)
project(my-archive LANGUAGES CXX)

find_package(rehome REQUIRED COMPONENTS typed)
enable_testing()

rehome_add_plugin(my-archive archive.cpp)
target_link_libraries(my-archive PRIVATE rehome::typed)
rehome_add_plugin_test(my-archive archive_test.cpp)
