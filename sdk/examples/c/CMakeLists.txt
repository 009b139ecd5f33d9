cmake_minimum_required(VERSION 3.17)
project(my-pager LANGUAGES C)

find_package(rehome REQUIRED)
enable_testing()

rehome_add_plugin(my-pager pager.c)
rehome_add_plugin_test(my-pager pager_test.c)
