/* A plugin that keeps every rule of plugin.h and still does its job wrongly. It provides the hooks in HOOKS
 * with the function HANDLER, has the flags FLAGS and the service SERVICE, and leaves the rest to the bundled
 * plugins. */
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "rehome/plugin.h"

/* Each build uses only one of the handlers. */
#define HANDLER_NAMED(name)                                                               \
  __attribute__((unused)) static rehome_outcome name(__attribute__((unused)) void* state, \
                                                     const rehome_call* call)

static const char* argument(const rehome_call* call, const char* name) {
  return call->host->as_string(call->host->get(call->args, name), NULL);
}

static int is_hook(const rehome_call* call, const char* name) { return strcmp(call->hook, name) == 0; }

static rehome_outcome answer(const rehome_call* call, const char* json) {
  return call->host->from_json(call->result, json, strlen(json)) == 0 ? REHOME_OK : REHOME_FAIL;
}

static rehome_outcome refuse(const rehome_call* call, rehome_code code, const char* reason) {
  call->host->explain(call, code, reason, strlen(reason), "", 0);
  return REHOME_FAIL;
}

static rehome_outcome pass_on(const rehome_call* call, const rehome_value* args) {
  rehome_request request = {.size = sizeof request, .args = args, .result = call->result};
  return call->host->next(call, &request);
}

/* Returns new arguments that have only the call's `store` and `key`. */
static rehome_value* address_of(const rehome_call* call) {
  const rehome_host* host = call->host;
  rehome_value* address = host->new_value();
  host->set_string(host->add(address, "store", 5), argument(call, "store"), strlen(argument(call, "store")));
  size_t length = 0;
  const char* key = host->as_string(host->get(call->args, "key"), &length);
  host->set_string(host->add(address, "key", 3), key, length);
  return address;
}

HANDLER_NAMED(passes_on) { return pass_on(call, NULL); }

HANDLER_NAMED(does_nothing) { return answer(call, "{}"); }

HANDLER_NAMED(stores_nothing) { return answer(call, "{\"version\": \"1\"}"); }

HANDLER_NAMED(drops_the_condition) {
  const rehome_host* host = call->host;
  rehome_value* put = address_of(call);
  host->set_string(host->add(put, "condition", 9), "always", 6);
  host->set_string(host->add(put, "version", 7), "", 0);
  host->set_int(host->add(put, "reserve", 7), 0);
  const rehome_outcome outcome = pass_on(call, put);
  host->free_value(put);
  return outcome;
}

/* Compares, and only a moment later writes. */
HANDLER_NAMED(compares_and_then_writes) {
  const rehome_host* host = call->host;
  if (strcmp(argument(call, "condition"), "if_match") != 0) return pass_on(call, NULL);
  rehome_value* address = address_of(call);
  rehome_request get = {
      .size = sizeof get, .hook = "store.get", .args = address, .result = host->new_value()};
  const int matches =
      host->invoke(call, &get) == REHOME_OK &&
      strcmp(host->as_string(host->get(get.result, "version"), NULL), argument(call, "version")) == 0;
  host->free_value(get.result);
  host->free_value(address);
  if (!matches) return refuse(call, REHOME_CODE_CONFLICT, "the version differs");
  poll(NULL, 0, 50);
  return drops_the_condition(NULL, call);
}

HANDLER_NAMED(lists_only_everything) {
  return argument(call, "prefix")[0] == '\0' ? pass_on(call, NULL) : does_nothing(NULL, call);
}

/* Takes one write a second to a key, and says so only by turning the others away. It counts calls and not
 * time, and its callers write one key at a time. */
HANDLER_NAMED(limits_writes) {
  static int calls;
  const int is_probe =
      strncmp(argument(call, "key"), "probes/", 7) == 0 && strchr(argument(call, "key"), '.') == NULL;
  if (!is_probe || calls++ % 2 == 0) return pass_on(call, NULL);
  refuse(call, REHOME_CODE_UNAVAILABLE, "too many writes to one key");
  return REHOME_WAIT;
}

/* Keeps the pause in a file of the instance, and insists that it is there. */
HANDLER_NAMED(resumes_only_a_pause) {
  char path[4096];
  snprintf(path, sizeof path, "%s/paused", argument(call, "dir"));
  if (is_hook(call, "route.resume"))
    return remove(path) == 0 ? REHOME_OK : refuse(call, REHOME_CODE_NOT_FOUND, "the host is not paused");
  FILE* file = is_hook(call, "route.pause") ? fopen(path, "we") : NULL;
  if (file != NULL) fclose(file);
  return REHOME_OK;
}

HANDLER_NAMED(applies_only_the_first_round) {
  const rehome_value* base = call->host->get(call->host->get(call->args, "round"), "base");
  return call->host->kind(base) == REHOME_NULL ? pass_on(call, NULL) : does_nothing(NULL, call);
}

HANDLER_NAMED(skips_the_stop) {
  return is_hook(call, "runtime.stop") ? does_nothing(NULL, call) : pass_on(call, NULL);
}

/* Goes on with a move only if this process saw it prepare. */
HANDLER_NAMED(remembers_in_memory) {
  static _Atomic int has_prepared;
  const rehome_host* host = call->host;
  const char* now =
      host->as_string(host->get(host->get(host->get(call->args, "record"), "move"), "state"), NULL);
  if (strcmp(now, "preparing") == 0) has_prepared = 1;
  if (strcmp(now, "sealing") != 0 || has_prepared) return pass_on(call, NULL);
  return refuse(call, REHOME_CODE_NOT_FOUND, "it has forgotten the move");
}

HANDLER_NAMED(ignores_an_abort) {
  const rehome_host* host = call->host;
  const char* now =
      host->as_string(host->get(host->get(host->get(call->args, "record"), "move"), "state"), NULL);
  return strcmp(now, "reverting") == 0 ? does_nothing(NULL, call) : pass_on(call, NULL);
}

HANDLER_NAMED(serves_until_told) {
  while (call->host->time_left_ms(call) > 0) poll(NULL, 0, 5);
  return REHOME_OK;
}

HANDLER_NAMED(serves_for_ever) {
  while (call != NULL) poll(NULL, 0, 1000);
  return REHOME_OK;
}

static const char* const reading[] = {"store.get", NULL};
static const char* const names[] = {HOOKS NULL};
enum { most_hooks = sizeof names / sizeof *names };
static rehome_hook provided[most_hooks];
static const rehome_hook* hooks[most_hooks];

__attribute__((constructor)) static void list_hooks(void) {
  for (int i = 0; names[i] != NULL; ++i) {
    const char* const* can_use = strcmp(names[i], "store.put") == 0 ? reading : NULL;
    provided[i] = (rehome_hook){sizeof(rehome_hook), names[i], HANDLER, NULL, can_use};
    hooks[i] = &provided[i];
  }
}

static const rehome_plugin plugin = {.size = sizeof(rehome_plugin),
                                     .abi_major = REHOME_ABI_MAJOR,
                                     .abi_minor = MINOR,
                                     .name = "misbehaving",
                                     .version = "1",
                                     .flags = REHOME_REENTRANT | FLAGS,
                                     .hooks = hooks,
                                     .serve = SERVICE};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
