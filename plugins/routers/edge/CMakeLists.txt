rehome_bundled_plugin(rehome_lib_runtime OpenSSL::Crypto ${CMAKE_DL_LIBS})

# The process that serves requests. The parts without sockets are a library of their own, for tests.
find_package(Boost 1.81 REQUIRED CONFIG)
rehome_library(edge_rules rules PUBLIC edge-parts Boost::headers)
file(GLOB server_sources CONFIGURE_DEPENDS server/*.cpp)
add_executable(rehome-edge ${server_sources})
target_link_libraries(rehome-edge PRIVATE rehome_edge_rules OpenSSL::SSL)
rehome_compile_as_one(rehome-edge)
set_target_properties(rehome-edge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})
add_dependencies(edge rehome-edge)
