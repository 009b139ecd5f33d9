/* Appends each call to the file of its config, as a line of the hook, a space and JSON, and answers ok. It
 * can serve the hooks that it lists, and be wired `before` or `after` any other. */
#include <stdio.h>
#include <string.h>

#include "rehome/plugin.h"

static const char schema[] =
    "{\"type\": \"object\", \"additionalProperties\": false, \"required\": [\"path\"],"
    " \"properties\": {\"path\": {\"type\": \"string\", \"description\": \"The file to append to.\"}}}";

static rehome_outcome refuse(const rehome_call* call, rehome_outcome outcome, const char* reason) {
  call->host->explain(call, REHOME_CODE_UNAVAILABLE, reason, strlen(reason), "", 0);
  return outcome;
}

static rehome_outcome start(const rehome_call* call, void** state) {
  const rehome_host* host = call->host;
  *state = fopen(host->as_string(host->get(host->get(call->args, "config"), "path"), NULL), "ae");
  return *state != NULL ? REHOME_OK : refuse(call, REHOME_FAIL, "the file in `path` cannot be opened");
}

static void stop(void* state) { fclose(state); }

static int32_t append(void* file, const char* bytes, size_t length) {
  return fwrite(bytes, 1, length, file) == length ? 0 : -1;
}

static rehome_outcome record(void* file, const rehome_call* call) {
  const rehome_writer writer = {sizeof(rehome_writer), file, append};
  flockfile(file);
  fprintf(file, "%s ", call->hook);
  call->host->to_json(call->args, &writer);
  fputc('\n', file);
  const int flushed = fflush(file);
  funlockfile(file);
  return flushed == 0 ? REHOME_OK : refuse(call, REHOME_WAIT, "the file in `path` cannot be written");
}

#define RECORDED(name) \
  &(const rehome_hook) { sizeof(rehome_hook), name, record, NULL, NULL }
static const rehome_hook* const hooks[] = {RECORDED("page"),
                                           RECORDED("log_event"),
                                           RECORDED("after_open"),
                                           RECORDED("after_rollback"),
                                           RECORDED("before_cut"),
                                           RECORDED("route.pause"),
                                           RECORDED("route.point"),
                                           RECORDED("route.resume"),
                                           RECORDED("landing.timers"),
                                           RECORDED("*"),
                                           NULL};
static const rehome_plugin plugin = {sizeof(rehome_plugin),
                                     REHOME_ABI_MAJOR,
                                     REHOME_ABI_MINOR,
                                     "recorder",
                                     "1",
                                     schema,
                                     REHOME_REENTRANT,
                                     hooks,
                                     start,
                                     stop,
                                     NULL};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
