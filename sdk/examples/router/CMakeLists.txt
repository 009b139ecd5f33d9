cmake_minimum_required(VERSION 3.17)
project(my-router LANGUAGES CXX)

find_package(rehome REQUIRED COMPONENTS typed)
enable_testing()

rehome_add_plugin(my-router router.cpp)
target_link_libraries(my-router PRIVATE rehome::typed)
rehome_add_plugin_test(my-router router_test.cpp)
