/* A plugin that is only ever built against the header beside it. It calls every function of the host, and
 * logs what it got. `start` copies its config value by value; `log_event` invokes `clock`. */
#include <stdio.h>
#include <string.h>

#include "rehome/plugin.h"

static void copy(const rehome_host* host, const rehome_value* from, rehome_value* to) {
  const rehome_kind kind = host->kind(from);
  size_t length = 0;
  const char* bytes = host->as_string(from, &length);
  if (kind == REHOME_BOOL) host->set_bool(to, host->as_bool(from));
  if (kind == REHOME_INT) host->set_int(to, host->as_int(from));
  if (kind == REHOME_DOUBLE) host->set_double(to, host->as_double(from));
  if (kind == REHOME_STRING) host->set_string(to, bytes, length);
  if (kind == REHOME_LIST) host->set_list(to);
  if (kind == REHOME_MAP) host->set_map(to);
  for (size_t i = 0; i < host->count(from); ++i) {
    const char* key = host->key_at(from, i, &length);
    copy(host, host->at(from, i), kind == REHOME_MAP ? host->add(to, key, length) : host->append(to));
  }
}

static int32_t log_bytes(void* call, const char* bytes, size_t length) {
  ((const rehome_call*)call)->host->log(call, REHOME_LOG_WARNING, bytes, length);
  return 0;
}

static rehome_outcome log_copy(const rehome_call* call, const rehome_value* value) {
  const rehome_writer to_log = {sizeof to_log, (void*)call, log_bytes};
  rehome_value* own = call->host->new_value();
  copy(call->host, value, own);
  const int32_t status = call->host->to_json(own, &to_log);
  call->host->free_value(own);
  return status == 0 ? REHOME_OK : REHOME_FAIL;
}

static rehome_outcome start(const rehome_call* call, void** state) {
  static const char reason[] = "the witness was told to refuse";
  const rehome_value* config = call->host->get(call->args, "config");
  (void)state;
  if (!call->host->as_bool(call->host->get(config, "refuse"))) return log_copy(call, config);
  call->host->explain(call, REHOME_CODE_INVALID, reason, strlen(reason), "", 0);
  return REHOME_FAIL;
}

static rehome_outcome log_event(void* state, const rehome_call* call) {
  const rehome_host* host = call->host;
  (void)state;
  if (host->time_left_ms(call) == 0 || !host->is_wired(call, "clock")) return REHOME_WAIT;
  rehome_value* args = host->new_value();
  rehome_request request = {.size = sizeof request, .hook = "clock", .args = args, .result = call->result};
  const rehome_outcome outcome =
      host->from_json(args, "{}", 2) == 0 ? host->invoke(call, &request) : REHOME_FAIL;
  host->free_value(args);
  char line[64];
  snprintf(line, sizeof line, "clock: outcome %d", (int)outcome);
  log_bytes((void*)call, line, strlen(line));
  return log_copy(call, call->result);
}

static const char* const clock_hook[] = {"clock", NULL};
static const rehome_hook hook = {sizeof hook, "log_event", log_event, NULL, clock_hook};
static const rehome_hook* const hooks[] = {&hook, NULL};
static const rehome_plugin plugin = {
    sizeof plugin, REHOME_ABI_MAJOR, REHOME_ABI_MINOR, "witness", "1.0", NULL, 0, hooks, start, NULL};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
