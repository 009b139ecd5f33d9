/* The plugin's description. It must outlive every call, so it lies in C's memory and not in Go's. */
#include "abi.h"

/* pager.go exports these. */
uintptr_t pager_start(const rehome_call* call);
void pager_stop(uintptr_t state);
rehome_outcome pager_page(uintptr_t state, const rehome_call* call);

const rehome_value* host_get(const rehome_call* call, const rehome_value* map, const char* key) {
  return call->host->get(map, key);
}

const char* host_as_string(const rehome_call* call, const rehome_value* value, size_t* length) {
  return call->host->as_string(value, length);
}

void host_explain(const rehome_call* call, rehome_code code, const char* reason, size_t reason_length,
                  const char* cause, size_t cause_length) {
  call->host->explain(call, code, reason, reason_length, cause, cause_length);
}

void host_log(const rehome_call* call, rehome_level level, const char* message, size_t length) {
  call->host->log(call, level, message, length);
}

int64_t host_time_left_ms(const rehome_call* call) { return call->host->time_left_ms(call); }

static rehome_outcome start(const rehome_call* call, void** state) {
  *state = (void*)pager_start(call); /* NOLINT(performance-no-int-to-ptr): it is only handed back. */
  return REHOME_OK;
}

static void stop(void* state) { pager_stop((uintptr_t)state); }

static rehome_outcome page(void* state, const rehome_call* call) {
  return pager_page((uintptr_t)state, call);
}

static const char schema[] =
    "{\"type\": \"object\", \"additionalProperties\": false,"
    " \"properties\": {\"path\": {\"type\": \"string\"}}}";
static const rehome_hook page_hook = {.size = sizeof page_hook, .name = "page", .handle = page};
static const rehome_hook* const hooks[] = {&page_hook, NULL};
static const rehome_plugin plugin = {
    sizeof plugin, REHOME_ABI_MAJOR, 0, "my-pager", "0.1.0", schema, 0, hooks, start, stop, NULL};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
