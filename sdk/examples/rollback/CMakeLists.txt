cmake_minimum_required(VERSION 3.17)
project(my-rollback LANGUAGES CXX)

find_package(rehome REQUIRED COMPONENTS typed)
enable_testing()

rehome_add_plugin(my-rollback rollback.cpp)
target_link_libraries(my-rollback PRIVATE rehome::typed)
rehome_add_plugin_test(my-rollback rollback_test.cpp)
