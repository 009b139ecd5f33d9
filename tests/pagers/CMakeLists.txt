add_executable(send-page send_page.c)
target_link_libraries(send-page PRIVATE rehome-kit)
# So that the pagers find its getaddrinfo.
set_target_properties(send-page PROPERTIES ENABLE_EXPORTS ON)
