rehome_shared_object(sim-world NAME sim-world DIRECTORY ${REHOME_FAKE_DIR} SOURCES plugin.c LINK ${CMAKE_DL_LIBS})

# These define functions of the C library, so each is compiled by itself and none is left out of the program.
file(GLOB machine_sources CONFIGURE_DEPENDS machine/*.cpp)
add_library(sim-machine OBJECT ${machine_sources})
target_include_directories(sim-machine PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(sim-machine PUBLIC -O2)
target_link_libraries(sim-machine PUBLIC SQLite::SQLite3 OpenSSL::Crypto ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(sim ${sources})
target_link_libraries(sim PRIVATE sim-machine rehome_operations rehome_edge_rules runtime-process-parts)
target_compile_definitions(sim PRIVATE REHOME_BUILD_DIR="${PROJECT_BINARY_DIR}")
set_target_properties(sim PROPERTIES ENABLE_EXPORTS ON)
rehome_compile_as_one(sim)
add_dependencies(sim sim-world demo-plugins)
