# One plugin for each flaw that `rehome plugin verify` must find, and `none`, which has no flaw.
add_custom_target(flawed)

foreach(flaw none extra_symbol crash_on_load unknown_hook bad_schema no_reason bad_result undeclared_call
             forks_and_exits forks_and_hangs reads_past_size exact_size second_call keeps_call shared_buffer zero_is_forever
             fails_when_late looks_once leaks_thread leaks_descriptor leaks_process global_state)
  string(TOUPPER ${flaw} definition)
  add_library(flawed-${flaw} MODULE flawed.c)
  set_target_properties(flawed-${flaw} PROPERTIES PREFIX "" OUTPUT_NAME ${flaw})
  target_compile_definitions(flawed-${flaw} PRIVATE FLAW=${definition})
  # The flaws are for `verify` to find.
  target_compile_options(flawed-${flaw} PRIVATE -fno-sanitize=all)
  target_link_libraries(flawed-${flaw} PRIVATE rehome_sdk Threads::Threads)
  add_dependencies(flawed flawed-${flaw})
endforeach()
