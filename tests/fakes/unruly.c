/* A leaf plugin that behaves as badly as it is told: by the call's `subject` if that names a behaviour, and
 * otherwise by the `does` of its config. Each of its processes adds its id to the file `pids`. */
#define _DEFAULT_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rehome/plugin.h"

#ifndef VERSION
#define VERSION "1"
#endif

typedef struct {
  char does[32];
  char pids[1024];
  char token[256];
  char label[64];
  int64_t calls;
} settings;

static void crash(void) {
  const struct rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  raise(SIGSEGV);
}

static void hang(void) {
  signal(SIGTERM, SIG_IGN);
  for (;;) pause();
}

#ifdef ON_LOAD
__attribute__((constructor)) static void on_load(void) { ON_LOAD(); }
#endif

static void note_pid(const settings* own) {
  FILE* file = fopen(own->pids, "ae");
  if (file == NULL) return;
  fprintf(file, "%d\n", (int)getpid());
  fclose(file);
}

/* Leaves a child, and an orphan in a session of its own. Returns once both are noted. */
static void fork_away(const settings* own) {
  int noted[2];
  char none = 0;
  if (pipe(noted) != 0) abort();
  if (fork() == 0) {
    if (fork() == 0 && (setsid() < 0 || fork() != 0)) _exit(0);
    note_pid(own);
    close(noted[1]);
    hang();
  }
  close(noted[1]);
  if (read(noted[0], &none, 1) != 0) abort();
  close(noted[0]);
}

static void flood(void) {
  for (;;) puts("All work and no play makes a pager that nobody reads, and a log that fills the disk.");
}

static void boast(const rehome_call* call) {
  const size_t size = (size_t)5 << 20U;
  char* bytes = calloc(size, 1);
  call->host->set_string(call->result, bytes, size);
  free(bytes);
}

static void scribble(void) {
  for (int fd = 3; fd < 16; ++fd) {
    if (write(fd, "nonsense", 8) < 0) continue;
  }
}

static rehome_outcome leak(const settings* own, const rehome_call* call) {
  char line[300];
  const size_t length = (size_t)snprintf(line, sizeof line, "the token is %s", own->token);
  printf("printed: %s\n", line);
  call->host->log(call, REHOME_LOG_WARNING, line, length);
  call->host->explain(call, REHOME_CODE_FORBIDDEN, line, length, line, length);
  return REHOME_FAIL;
}

static rehome_outcome linger(const rehome_call* call) {
  while (call->host->time_left_ms(call) > 0) usleep(1000);
  call->host->explain(call, REHOME_CODE_CANCELLED, "gave up", 7, "", 0);
  return REHOME_WAIT;
}

static rehome_outcome copy_stream(const rehome_call* call) {
  char buffer[5000];
  int64_t count = 0;
  while ((count = call->input->read(call->input->self, buffer, sizeof buffer)) > 0) {
    if (call->output->write(call->output->self, buffer, (size_t)count) != 0) return REHOME_FAIL;
  }
  return count == 0 ? REHOME_OK : REHOME_FAIL;
}

static void report(const settings* own, const rehome_call* call) {
  const rehome_host* host = call->host;
  host->set_int(host->add(call->result, "pid", 3), getpid());
  host->set_int(host->add(call->result, "calls", 5), own->calls);
  host->set_string(host->add(call->result, "version", 7), VERSION, strlen(VERSION));
  host->set_string(host->add(call->result, "token", 5), own->token, strlen(own->token));
  host->set_string(host->add(call->result, "label", 5), own->label, strlen(own->label));
}

static const char* text_at(const rehome_host* host, const rehome_value* map, const char* key) {
  return host->as_string(host->get(map, key), NULL);
}

static int is_told(const settings* own, const rehome_call* call, const char* behaviour) {
  return strcmp(own->does, behaviour) == 0 ||
         strcmp(text_at(call->host, call->args, "subject"), behaviour) == 0;
}

static rehome_outcome handle(void* state, const rehome_call* call) {
  settings* own = state;
  ++own->calls;
  note_pid(own);
  if (is_told(own, call, "leak")) return leak(own, call);
  if (is_told(own, call, "linger")) return linger(call);
  if (is_told(own, call, "copy")) return copy_stream(call);
  if (is_told(own, call, "fork") || is_told(own, call, "hang") || is_told(own, call, "crash")) fork_away(own);
  if (is_told(own, call, "crash")) crash();
  if (is_told(own, call, "hang")) hang();
  if (is_told(own, call, "flood")) flood();
  if (is_told(own, call, "scribble")) scribble();
  report(own, call);
  if (is_told(own, call, "boast")) boast(call);
  return REHOME_OK;
}

static rehome_outcome start(const rehome_call* call, void** state) {
  const rehome_value* config = call->host->get(call->args, "config");
  settings* own = *state = calloc(1, sizeof *own);
  snprintf(own->does, sizeof own->does, "%s", text_at(call->host, config, "does"));
  snprintf(own->pids, sizeof own->pids, "%s", text_at(call->host, config, "pids"));
  snprintf(own->token, sizeof own->token, "%s", text_at(call->host, config, "token"));
  snprintf(own->label, sizeof own->label, "%s", text_at(call->host, config, "label"));
  return REHOME_OK;
}

static void stop(void* state) {
  puts("stopping");
  free(state);
}

static const char schema[] =
    "{\"type\": \"object\", \"additionalProperties\": false, \"properties\": {"
    "\"does\": {\"enum\": [\"crash\", \"hang\", \"flood\", \"fork\", \"leak\"]},"
    "\"pids\": {\"type\": \"string\"}, \"token\": {\"type\": \"string\", \"minLength\": 4},"
    "\"label\": {\"type\": \"string\"}, \"retries\": {\"type\": \"integer\", \"minimum\": 1},"
    "\"routes\": {\"type\": \"array\", \"items\": {\"$ref\": \"#/definitions/route\"}}},"
    "\"definitions\": {\"route\": {\"type\": \"object\", \"additionalProperties\": false,"
    "\"required\": [\"url\"], \"properties\": {\"url\": {\"type\": \"string\"}}}}}";

static const rehome_hook page = {sizeof(rehome_hook), "page", handle, NULL, NULL};
static const rehome_hook after_open = {sizeof(rehome_hook), "after_open", handle, NULL, NULL};
static const rehome_hook* const hooks[] = {&page, &after_open, NULL};
static const rehome_plugin plugin = {sizeof(rehome_plugin),
                                     REHOME_ABI_MAJOR,
                                     REHOME_ABI_MINOR,
                                     "unruly",
                                     VERSION,
                                     schema,
                                     0,
                                     hooks,
                                     start,
                                     stop};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
