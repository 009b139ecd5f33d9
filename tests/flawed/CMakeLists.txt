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

# Builds misbehaving.c as NAME.so, which serves HOOKS with HANDLER.
function(rehome_misbehaving name handler)
  cmake_parse_arguments(PARSE_ARGV 2 arg "DOES_NOT_WRAP" "SERVICE;MINOR" "HOOKS")
  list(TRANSFORM arg_HOOKS REPLACE "(.+)" "\"\\1\",")
  list(JOIN arg_HOOKS "" hooks)
  add_library(flawed-${name} MODULE misbehaving.c)
  set_target_properties(flawed-${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} C_STANDARD 11)
  target_compile_definitions(flawed-${name} PRIVATE HANDLER=${handler} HOOKS=${hooks}
                             FLAGS=$<IF:$<BOOL:${arg_DOES_NOT_WRAP}>,0,REHOME_WRAPS>
                             SERVICE=$<IF:$<BOOL:${arg_SERVICE}>,${arg_SERVICE},NULL>
                             MINOR=$<IF:$<STREQUAL:${arg_MINOR},0>,0,1>)
  target_link_libraries(flawed-${name} PRIVATE rehome_sdk)
  add_dependencies(flawed flawed-${name})
endfunction()

# These have no flaw.
rehome_misbehaving(sound_wrapper passes_on HOOKS *)
rehome_misbehaving(sound_landing passes_on HOOKS landing)
rehome_misbehaving(sound_service does_nothing SERVICE serves_until_told DOES_NOT_WRAP)
rehome_misbehaving(store_with_write_limit limits_writes HOOKS store.put store.remove)

rehome_misbehaving(wraps_in_secret passes_on HOOKS sealer DOES_NOT_WRAP)
rehome_misbehaving(wraps_in_abi_1_0 passes_on HOOKS sealer MINOR 0)
rehome_misbehaving(endless_service does_nothing SERVICE serves_for_ever DOES_NOT_WRAP)
rehome_misbehaving(idle_store stores_nothing DOES_NOT_WRAP
                   HOOKS store.prepare store.probe store.get store.put store.list store.remove store.wait)
rehome_misbehaving(store_without_conditions drops_the_condition HOOKS store.put)
rehome_misbehaving(racy_store compares_and_then_writes HOOKS store.put)
rehome_misbehaving(store_without_prefixes lists_only_everything HOOKS store.list)
rehome_misbehaving(impatient_store stores_nothing HOOKS store.wait)
rehome_misbehaving(strict_router resumes_only_a_pause HOOKS route.pause route.point route.resume DOES_NOT_WRAP)
rehome_misbehaving(runtime_without_fence does_nothing HOOKS runtime.fence)
rehome_misbehaving(swallowing_wrapper skips_the_stop HOOKS *)
rehome_misbehaving(idle_item does_nothing HOOKS landing.timers)
rehome_misbehaving(forgetful_item does_nothing HOOKS item.seal item.land DOES_NOT_WRAP)
rehome_misbehaving(idle_checkpoint does_nothing HOOKS replica.checkpoint)
rehome_misbehaving(idle_archive does_nothing HOOKS archive.apply)
rehome_misbehaving(stale_archive applies_only_the_first_round HOOKS archive.apply)
rehome_misbehaving(stale_replica applies_only_the_first_round HOOKS replica.apply)
rehome_misbehaving(replica_without_patch does_nothing HOOKS replica.patch)
rehome_misbehaving(idle_sealer does_nothing HOOKS sealer)
rehome_misbehaving(forgetful_sealer remembers_in_memory HOOKS sealer)
rehome_misbehaving(idle_landing does_nothing HOOKS landing)
rehome_misbehaving(landing_without_abort ignores_an_abort HOOKS landing)
rehome_misbehaving(idle_rollback does_nothing HOOKS rollback)
