/* A pager in C99. It appends a line for each page to the file at `path`, or else to the agent's log. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rehome/plugin.h"

static rehome_outcome later(const rehome_call* call, rehome_code code, const char* why, const char* cause) {
  call->host->explain(call, code, why, strlen(why), cause, strlen(cause));
  return REHOME_WAIT;
}

static rehome_outcome start(const rehome_call* call, void** state) {
  const rehome_host* host = call->host;
  const char* path = host->as_string(host->get(host->get(call->args, "config"), "path"), NULL);
  *state = malloc(strlen(path) + 1); /* What a call passes is only borrowed. */
  if (*state == NULL) return later(call, REHOME_CODE_UNAVAILABLE, "there is no memory", "");
  memcpy(*state, path, strlen(path) + 1);
  return REHOME_OK;
}

static rehome_outcome page(void* state, const rehome_call* call) {
  const rehome_host* host = call->host;
  const char* path = state;
  const char* level = host->as_string(host->get(call->args, "level"), NULL);
  const char* subject = host->as_string(host->get(call->args, "subject"), NULL);
  if (host->time_left_ms(call) == 0) return later(call, REHOME_CODE_CANCELLED, "the time is up", "");
  if (path[0] == '\0') {
    host->log(call, REHOME_LOG_WARNING, subject, strlen(subject));
    return REHOME_OK;
  }
  FILE* file = fopen(path, "ae");
  const int written = file != NULL ? fprintf(file, "%s: %s\n", level, subject) : -1;
  if (file != NULL && fclose(file) == 0 && written > 0) return REHOME_OK;
  return later(call, REHOME_CODE_UNAVAILABLE, "the page cannot be written", strerror(errno));
}

static const char schema[] =
    "{\"type\": \"object\", \"additionalProperties\": false,"
    " \"properties\": {\"path\": {\"type\": \"string\"}}}";
static const rehome_hook page_hook = {.size = sizeof page_hook, .name = "page", .handle = page};
static const rehome_hook* const hooks[] = {&page_hook, NULL};
static const rehome_plugin plugin = {
    sizeof plugin, REHOME_ABI_MAJOR, 0, "my-pager", "0.1.0", schema, 0, hooks, start, free, NULL};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
