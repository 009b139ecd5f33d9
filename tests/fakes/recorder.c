/* An observer in plain C. It appends each call to the file of its config: the hook, a space and JSON. */
#include <stdio.h>

#include "rehome/plugin.h"

static rehome_outcome start(const rehome_call* call, void** state) {
  const rehome_host* host = call->host;
  *state = fopen(host->as_string(host->get(host->get(call->args, "config"), "path"), NULL), "ae");
  return *state != NULL ? REHOME_OK : REHOME_FAIL;
}

static void stop(void* state) { fclose(state); }

static int32_t append(void* file, const char* bytes, size_t length) {
  return fwrite(bytes, 1, length, file) == length ? 0 : -1;
}

static rehome_outcome record(void* file, const rehome_call* call) {
  const rehome_writer writer = {sizeof(rehome_writer), file, append};
  fprintf(file, "%s ", call->hook);
  call->host->to_json(call->args, &writer);
  fputc('\n', file);
  return fflush(file) == 0 ? REHOME_OK : REHOME_WAIT;
}

#define RECORDED(name) \
  &(const rehome_hook) { sizeof(rehome_hook), name, record, NULL, NULL }
static const rehome_hook* const hooks[] = {RECORDED("page"),           RECORDED("log_event"),
                                           RECORDED("after_open"),     RECORDED("after_rollback"),
                                           RECORDED("before_cut"),     RECORDED("route.pause"),
                                           RECORDED("route.point"),    RECORDED("route.resume"),
                                           RECORDED("landing.timers"), NULL};
static const rehome_plugin plugin = {
    sizeof(rehome_plugin), REHOME_ABI_MAJOR, REHOME_ABI_MINOR, "recorder", "1", NULL, 0, hooks, start, stop};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
