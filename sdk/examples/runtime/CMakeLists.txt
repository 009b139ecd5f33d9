cmake_minimum_required(VERSION 3.17)
project(my-runtime LANGUAGES CXX)

find_package(rehome REQUIRED COMPONENTS typed)
enable_testing()

rehome_add_plugin(my-runtime runtime.cpp)
target_link_libraries(my-runtime PRIVATE rehome::typed)
rehome_add_plugin_test(my-runtime runtime_test.cpp)
