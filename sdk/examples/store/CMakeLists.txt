cmake_minimum_required(VERSION 3.17)
project(my-store LANGUAGES CXX)

find_package(rehome REQUIRED COMPONENTS typed)
enable_testing()

rehome_add_plugin(my-store store.cpp)
target_link_libraries(my-store PRIVATE rehome::typed)
rehome_add_plugin_test(my-store store_test.cpp)
