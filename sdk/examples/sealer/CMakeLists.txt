cmake_minimum_required(VERSION 3.17)
project(my-sealer LANGUAGES CXX)

find_package(rehome REQUIRED COMPONENTS typed)
enable_testing()

rehome_add_plugin(my-sealer sealer.cpp)
target_link_libraries(my-sealer PRIVATE rehome::typed)
rehome_add_plugin_test(my-sealer sealer_test.cpp)
