# One static library for each folder, each on top of those that it names.
function(rehome_core_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(rehome_${folder} STATIC ${sources})
  target_link_libraries(rehome_${folder} PUBLIC ${ARGN})
  rehome_compile_in_batches(rehome_${folder})
endfunction()

find_package(valijson REQUIRED)

rehome_core_library(config rehome_model yaml-cpp)
rehome_core_library(metrics rehome_model)
rehome_core_library(wiring rehome_config rehome_metrics spdlog::spdlog ${CMAKE_DL_LIBS})
target_link_libraries(rehome_wiring PRIVATE valijson nlohmann_json::nlohmann_json)
rehome_core_library(moves rehome_wiring)
rehome_core_library(paging rehome_moves)
rehome_core_library(agent rehome_paging)
rehome_core_library(console rehome_moves Poco::Net Poco::NetSSL)
rehome_core_library(verify rehome_wiring)
rehome_core_library(cli rehome_agent rehome_console rehome_verify CLI11::CLI11)

# Isolated plugins and scripts run under this program, which lies with the bundled plugins.
add_executable(plugin-helper wiring/helper/main.cpp wiring/helper/warden.cpp wiring/helper/worker.cpp)
target_link_libraries(plugin-helper PRIVATE rehome_wiring)
set_target_properties(plugin-helper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})

add_executable(rehome cli/main.cpp)
add_dependencies(rehome plugin-helper)
target_link_libraries(rehome PRIVATE rehome_cli)
set_target_properties(rehome PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_BIN_DIR})

configure_file(${PROJECT_SOURCE_DIR}/config/wiring.yaml ${REHOME_SHARE_DIR}/wiring.yaml COPYONLY)
file(REMOVE_RECURSE ${REHOME_SHARE_DIR}/page)
rehome_lay_out(${REHOME_SHARE_DIR}/page console/page *.html *.css *.js *.svg)

# The man page and the completion are filled in from the commands' own declarations.
add_executable(fill-manual cli/manual/main.cpp)
target_link_libraries(fill-manual PRIVATE rehome_cli)
set(man_page ${PROJECT_BINARY_DIR}/share/man/man1/rehome.1)
set(completion ${PROJECT_BINARY_DIR}/share/bash-completion/completions/rehome)
set(templates ${CMAKE_CURRENT_SOURCE_DIR}/cli/manual)
add_custom_command(OUTPUT ${man_page} ${completion}
                   COMMAND fill-manual ${templates}/rehome.1.in ${man_page}
                   COMMAND fill-manual ${templates}/completion.bash ${completion}
                   DEPENDS fill-manual ${templates}/rehome.1.in ${templates}/completion.bash)
add_custom_target(manual ALL DEPENDS ${man_page} ${completion})
