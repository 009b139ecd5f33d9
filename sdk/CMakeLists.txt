# The public headers: all that a third party's plugin needs.
add_library(rehome_sdk INTERFACE)
target_include_directories(rehome_sdk INTERFACE include)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(rehome_support STATIC ${support_sources})
target_include_directories(rehome_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(rehome_support PUBLIC fmt::fmt tl::expected Threads::Threads
                                     PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto)

file(GLOB model_sources CONFIGURE_DEPENDS model/*.cpp)
add_library(rehome_model STATIC ${model_sources})
target_compile_definitions(rehome_model PRIVATE REHOME_VERSION="${PROJECT_VERSION}")
target_link_libraries(rehome_model PUBLIC rehome_sdk rehome_support)

# Declares the shared object DIRECTORY/NAME.so, which exports the entry point and nothing else.
function(rehome_shared_object target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;DIRECTORY" "SOURCES;LINK")
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  add_library(${target} MODULE ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${arg_NAME} LINK_DEPENDS ${exports}
                                             LIBRARY_OUTPUT_DIRECTORY ${arg_DIRECTORY})
  target_link_libraries(${target} PRIVATE rehome_sdk ${arg_LINK})
  target_link_options(${target} PRIVATE -Wl,--version-script=${exports} -Wl,--no-undefined)
endfunction()
