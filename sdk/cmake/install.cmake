# What `cmake --install` copies. The program finds its parts at fixed places beside itself, so no folder can be
# chosen but the prefix.

# Installs each target of a source folder and those below it that is built among the plugins.
function(rehome_install_plugins folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(as_library ${target} LIBRARY_OUTPUT_DIRECTORY)
    get_target_property(as_program ${target} RUNTIME_OUTPUT_DIRECTORY)
    if(as_library STREQUAL REHOME_PLUGIN_DIR OR as_program STREQUAL REHOME_PLUGIN_DIR)
      install(TARGETS ${target} DESTINATION lib/rehome)
    endif()
  endforeach()
  get_directory_property(below DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(each IN LISTS below)
    rehome_install_plugins(${each})
  endforeach()
endfunction()

install(TARGETS rehome DESTINATION bin)
rehome_install_plugins(${PROJECT_SOURCE_DIR})
install(TARGETS rehome-kit DESTINATION lib)
foreach(folder include/rehome lib/cmake/rehome lib/pkgconfig share/rehome)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/ DESTINATION ${folder})
endforeach()
