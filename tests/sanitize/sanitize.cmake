# With a sanitizer, GCC warns of much that is not so. The plain build has the warnings.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
add_compile_options(-fsanitize=${REHOME_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -w)
add_link_options(-fsanitize=${REHOME_SANITIZE})

if(NOT REHOME_SANITIZE MATCHES fuzzer)
  add_library(sanitizer-options OBJECT ${CMAKE_CURRENT_LIST_DIR}/options.c)
  target_compile_definitions(sanitizer-options PRIVATE REHOME_REPORTS="${PROJECT_BINARY_DIR}/reports")
  link_libraries($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:$<TARGET_OBJECTS:sanitizer-options>>)
endif()
