cmake_minimum_required(VERSION 3.17)
project(my-landing-item LANGUAGES CXX)

find_package(rehome REQUIRED COMPONENTS typed)
enable_testing()

rehome_add_plugin(my-landing-item item.cpp)
target_link_libraries(my-landing-item PRIVATE rehome::typed)
rehome_add_plugin_test(my-landing-item item_test.cpp)
