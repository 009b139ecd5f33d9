# One static library for each folder, on top of those that it names. .ci/layering.py checks the order.
find_package(valijson REQUIRED)

rehome_library(config config PUBLIC rehome_box rehome_hooks yaml-cpp)
rehome_library(host host PUBLIC rehome_config spdlog::spdlog ${CMAKE_DL_LIBS}
                         PRIVATE valijson nlohmann_json::nlohmann_json)
# valijson takes as long to compile as the rest of the folder, so it is a separate unit, built in parallel.
# It only checks a few small values when a plugin starts, and -Og saves a third of its compile time.
set_source_files_properties(host/validator.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Og)
rehome_library(protocol protocol PUBLIC rehome_host)
rehome_library(notify notify PUBLIC rehome_protocol)
rehome_library(agent agent PUBLIC rehome_notify rehome_schedule)
rehome_library(operations tools/operations PUBLIC rehome_agent)
rehome_library(machines tools/machines PUBLIC rehome_operations)
rehome_library(console tools/console PUBLIC rehome_operations rehome_http Poco::Net Poco::NetSSL)
rehome_library(sandbox tools/sandbox PUBLIC rehome_host rehome_http)
rehome_library(contracts tools/contracts PUBLIC rehome_sandbox rehome_operations)
rehome_library(verify tools/verify PUBLIC rehome_contracts)
rehome_library(cli tools/cli PUBLIC rehome_console rehome_machines rehome_verify CLI11::CLI11)

# Isolated plugins and scripts run under this program, which lies with the bundled plugins.
add_executable(plugin-helper host/helper/main.cpp)
target_link_libraries(plugin-helper PRIVATE rehome_host)
set_target_properties(plugin-helper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_PLUGIN_DIR})

add_executable(rehome tools/cli/main.cpp)
add_dependencies(rehome plugin-helper)
target_link_libraries(rehome PRIVATE rehome_cli)
set_target_properties(rehome PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${REHOME_BIN_DIR})

configure_file(${PROJECT_SOURCE_DIR}/config/wiring.yaml ${REHOME_SHARE_DIR}/wiring.yaml COPYONLY)
# `rehome box add` writes the unit from this copy.
configure_file(${PROJECT_SOURCE_DIR}/config/systemd/rehome-agent.service ${REHOME_SHARE_DIR} COPYONLY)
file(REMOVE_RECURSE ${REHOME_SHARE_DIR}/page)
rehome_lay_out(${REHOME_SHARE_DIR}/page tools/console/page *.html *.css *.js *.svg)

# The man page and the completion are filled in from the commands' own declarations.
add_executable(fill-manual tools/cli/manual/main.cpp)
target_link_libraries(fill-manual PRIVATE rehome_cli)
set(man_page ${PROJECT_BINARY_DIR}/share/man/man1/rehome.1)
set(completion ${PROJECT_BINARY_DIR}/share/bash-completion/completions/rehome)
set(templates ${CMAKE_CURRENT_SOURCE_DIR}/tools/cli/manual)
add_custom_command(OUTPUT ${man_page} ${completion}
                   COMMAND fill-manual ${templates}/rehome.1.in ${man_page}
                   COMMAND fill-manual ${templates}/completion.bash ${completion}
                   DEPENDS fill-manual ${templates}/rehome.1.in ${templates}/completion.bash)
add_custom_target(manual ALL DEPENDS ${man_page} ${completion})
