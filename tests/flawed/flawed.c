/* A pager with the one flaw that FLAW names. With a `log` in its config, it adds each page to that file. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rehome/plugin.h"

#define NONE 0
#define EXTRA_SYMBOL 1
#define CRASH_ON_LOAD 2
#define UNKNOWN_HOOK 3
#define BAD_SCHEMA 4
#define NO_REASON 5
#define BAD_RESULT 6
#define UNDECLARED_CALL 7
#define FORKS_AND_EXITS 8
#define FORKS_AND_HANGS 9
#define READS_PAST_SIZE 10
#define EXACT_SIZE 11
#define SECOND_CALL 12
#define KEEPS_CALL 13
#define SHARED_BUFFER 14
#define ZERO_IS_FOREVER 15
#define FAILS_WHEN_LATE 16
#define LOOKS_ONCE 17
#define LEAKS_THREAD 18
#define LEAKS_DESCRIPTOR 19
#define LEAKS_PROCESS 20
#define GLOBAL_STATE 21

typedef struct {
  int log;
  int calls;
  const rehome_call* last_call;
} State;

static State* newest_state;

#if FLAW == EXTRA_SYMBOL
__attribute__((visibility("default"))) int pages_sent;
#endif

__attribute__((constructor)) static void on_load(void) {
  if (FLAW == CRASH_ON_LOAD) abort();
}

static void* idle(void* unused) {
  poll(NULL, 0, -1);
  return unused;
}

static void leave_a_daemon(void) {
  const pid_t go_between = fork();
  if (go_between != 0) {
    waitpid(go_between, NULL, 0);
    return;
  }
  setsid();
  if (fork() == 0) idle(NULL);
  _exit(0);
}

static rehome_outcome refuse(const rehome_call* call, rehome_outcome outcome, rehome_code code) {
  call->host->explain(call, code, "it will not", strlen("it will not"), "", 0);
  return outcome;
}

static rehome_outcome start(const rehome_call* call, void** state) {
  const rehome_host* host = call->host;
  const char* log = host->as_string(host->get(host->get(call->args, "config"), "log"), NULL);
  pthread_t thread;
  newest_state = calloc(1, sizeof(State));
  newest_state->log = open(*log != 0 ? log : "/dev/null", O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (newest_state->log < 0) {
    host->explain(call, REHOME_CODE_INVALID, log, strlen(log), "", 0);
    return REHOME_FAIL;
  }
  if (FLAW == LEAKS_THREAD) pthread_create(&thread, NULL, idle, NULL);
  if (FLAW == LEAKS_PROCESS) leave_a_daemon();
  *state = newest_state;
  return REHOME_OK;
}

static void stop(void* state) {
  if (FLAW != LEAKS_DESCRIPTOR) close(((State*)state)->log);
  if (FLAW == GLOBAL_STATE) newest_state = NULL;
  free(state);
}

static void misuse_memory(State* state, const rehome_call* call) {
  const rehome_host* host = call->host;
  if (FLAW == READS_PAST_SIZE) (void)*(const volatile char*)(host + 1);
  if (FLAW == SECOND_CALL && ++state->calls == 2) abort();
  if (FLAW == KEEPS_CALL) {
    if (state->last_call != NULL) (void)*(const volatile uint32_t*)&state->last_call->size;
    state->last_call = call;
  }
  if (FLAW == SHARED_BUFFER) {
    if (__sync_fetch_and_add(&state->calls, 1) != 0) abort();
    host->log(call, REHOME_LOG_DEBUG, "", 0);
    __sync_fetch_and_sub(&state->calls, 1);
  }
}

static void misuse_processes(const rehome_call* call) {
  if (FLAW == FORKS_AND_EXITS || FLAW == FORKS_AND_HANGS) leave_a_daemon();
  if (FLAW == FORKS_AND_EXITS) {
    puts("giving up");
    exit(3);
  }
  if (FLAW == FORKS_AND_HANGS) idle(NULL);
  if (FLAW == ZERO_IS_FOREVER && call->host->time_left_ms(call) == 0) idle(NULL);
  if (FLAW == LOOKS_ONCE) {
    /* Its server is silent just when there is much time to wait for it. */
    const int64_t left = call->host->time_left_ms(call);
    if (left > 600000) poll(NULL, 0, (int)left);
  }
}

static rehome_outcome handle(void* given, const rehome_call* call) {
  const rehome_host* host = call->host;
  State* state = FLAW == GLOBAL_STATE ? newest_state : given;
  rehome_request request = {sizeof(rehome_request), "store.list"};
  misuse_memory(state, call);
  misuse_processes(call);
  if (FLAW == NO_REASON) return REHOME_FAIL;
  if (FLAW == BAD_RESULT) host->set_int(host->add(call->result, "now", 3), 0);
  if (FLAW == UNDECLARED_CALL) host->invoke(call, &request);
  if (FLAW == EXACT_SIZE && call->size != sizeof *call) return refuse(call, REHOME_FAIL, REHOME_CODE_INVALID);
  if (FLAW == FAILS_WHEN_LATE && host->time_left_ms(call) == 0)
    return refuse(call, REHOME_FAIL, REHOME_CODE_CANCELLED);
  dprintf(state->log, "%s %s %s\n", call->hook, host->as_string(host->get(call->args, "host"), NULL),
          host->as_string(host->get(call->args, "dir"), NULL));
  return REHOME_OK;
}

#if FLAW == UNKNOWN_HOOK
#define HOOK "paeg"
#elif FLAW == BAD_RESULT
#define HOOK "clock"
#else
#define HOOK "page"
#endif

#if FLAW == BAD_SCHEMA
#define SCHEMA "{\"properties\": {\"log\": {\"type\": \"text\"}}}"
#else
#define SCHEMA "{\"properties\": {\"log\": {\"type\": \"string\"}}, \"additionalProperties\": false}"
#endif

static const rehome_hook first = {sizeof(rehome_hook), HOOK, handle, NULL, NULL};
static const rehome_hook with_effect = {sizeof(rehome_hook), "before_cut", handle, NULL, NULL};
static const rehome_hook* const hooks[] = {&first, FLAW == NONE ? &with_effect : NULL, NULL};
static const rehome_plugin plugin = {sizeof(rehome_plugin),
                                     REHOME_ABI_MAJOR,
                                     0,
                                     "flawed",
                                     "1.2",
                                     SCHEMA,
                                     FLAW == SECOND_CALL || FLAW == KEEPS_CALL ? 0 : REHOME_REENTRANT,
                                     hooks,
                                     start,
                                     stop};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
