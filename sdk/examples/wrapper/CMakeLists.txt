cmake_minimum_required(VERSION 3.17)
project(my-wrapper LANGUAGES CXX)

find_package(rehome REQUIRED)
enable_testing()

rehome_add_plugin(my-wrapper wrapper.cpp)
rehome_add_plugin_test(my-wrapper wrapper_test.cpp)
