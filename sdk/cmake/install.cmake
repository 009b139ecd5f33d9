# What `cmake --install` copies. The program finds its parts at fixed places beside itself, so no folder can be
# chosen but the prefix.

# Installs each target of a source folder and those below it that is built among the plugins.
function(rehome_install_plugins folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(as_library ${target} LIBRARY_OUTPUT_DIRECTORY)
    get_target_property(as_program ${target} RUNTIME_OUTPUT_DIRECTORY)
    if(as_library STREQUAL REHOME_PLUGIN_DIR OR as_program STREQUAL REHOME_PLUGIN_DIR)
      install(TARGETS ${target} DESTINATION lib/rehome COMPONENT runtime)
    endif()
    if(as_program STREQUAL REHOME_PLUGIN_DIR)
      set_target_properties(${target} PROPERTIES INSTALL_RPATH "${REHOME_PROGRAM_RPATH}")
    endif()
  endforeach()
  get_directory_property(below DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(each IN LISTS below)
    rehome_install_plugins(${each})
  endforeach()
endfunction()

# Installs folders of the build tree, each at the same place.
function(rehome_install_built component)
  foreach(folder IN LISTS ARGN)
    install(DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/ DESTINATION ${folder} COMPONENT ${component})
  endforeach()
endfunction()

set_target_properties(rehome PROPERTIES INSTALL_RPATH "${REHOME_PROGRAM_RPATH}")
install(TARGETS rehome DESTINATION bin COMPONENT runtime)
rehome_install_plugins(${PROJECT_SOURCE_DIR})
rehome_install_built(runtime share/rehome share/man share/bash-completion)
install(FILES plugins/routers/router-haproxy/rehome.lua DESTINATION share/rehome COMPONENT runtime)
install(FILES README.md DESTINATION share/doc/rehome COMPONENT runtime)
install(DIRECTORY docs config DESTINATION share/doc/rehome COMPONENT runtime USE_SOURCE_PERMISSIONS
        PATTERN debian EXCLUDE)
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/relink-docs.cmake COMPONENT runtime)

# A unit names the program by its whole path, which is known only once the prefix is.
install(CODE "set(units \"${PROJECT_SOURCE_DIR}/config/systemd\")" COMPONENT runtime)
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
  foreach(name rehome-agent rehome-console)
    set(unit "${prefix}/lib/systemd/system/${name}.service")
    file(INSTALL "${units}/${name}.service" DESTINATION "${prefix}/lib/systemd/system")
    file(READ "${units}/${name}.service" lines)
    string(REPLACE "=/usr/bin/rehome" "=\"${prefix}/bin/rehome\"" lines "${lines}")
    file(WRITE "$ENV{DESTDIR}${unit}" "${lines}")
  endforeach()
]] COMPONENT runtime)

install(TARGETS rehome-kit rehome_base rehome_http rehome_types rehome_hooks rehome_plugin rehome_os
                rehome_lib_pager DESTINATION lib COMPONENT sdk)
rehome_install_built(sdk include/rehome lib/cmake/rehome lib/pkgconfig)
