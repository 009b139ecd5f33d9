cmake_minimum_required(VERSION 3.17)
project(my-pager LANGUAGES CXX)

find_package(rehome REQUIRED COMPONENTS typed)
enable_testing()

rehome_add_plugin(my-pager pager.cpp)
target_link_libraries(my-pager PRIVATE rehome::pager)
rehome_add_plugin_test(my-pager pager_test.cpp)
