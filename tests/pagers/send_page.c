/* send-page LIBRARY: starts a pager in the kit with the config on the first line of its input, and gives it
 * the page on the second. It prints all that the pager said, with a zero byte after each part. SIGUSR1
 * cancels the call, and SIGPIPE is left fatal. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "rehome/kit.h"

typedef int (*resolver)(const char*, const char*, const struct addrinfo*, struct addrinfo**);

static rehome_kit* kit;

static void cancel(int signal_number) {
  (void)signal_number;
  rehome_kit_set_time_left(kit, 0); /* NOLINT(bugprone-signal-handler): it stores one number. */
}

/* Stands in for the system's resolver, so that no name leaves the machine. hangs.test is never answered,
 * two.test has the addresses 127.0.0.2 and 127.0.0.1, pager.test and other.test have the latter, and no other
 * name exists. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int getaddrinfo(const char* name, const char* port,
                                                       const struct addrinfo* hints,
                                                       struct addrinfo** found) {
  const resolver real = (resolver)dlsym(RTLD_NEXT, "getaddrinfo");
  if (hints->ai_flags & AI_NUMERICHOST) return real(name, port, hints, found);
  while (strcmp(name, "hangs.test") == 0) pause();
  if (strcmp(name, "two.test") == 0)
    return real("127.0.0.2", port, hints, found) == 0 ? real("127.0.0.1", port, hints, &(*found)->ai_next)
                                                      : -1;
  const int is_known = strcmp(name, "pager.test") == 0 || strcmp(name, "other.test") == 0;
  return is_known ? real("127.0.0.1", port, hints, found) : EAI_NONAME;
}

static const char* next_line(void) {
  static char* line;
  static size_t capacity;
  REHOME_CHECK(getline(&line, &capacity, stdin) > 0);
  return line;
}

int main(int count, char** arguments) {
  REHOME_CHECK(count == 2);
  kit = rehome_kit_new(rehome_kit_load(arguments[1]));
  signal(SIGUSR1, cancel);
  rehome_outcome outcome = rehome_kit_start(kit, next_line());
  if (outcome == REHOME_OK) outcome = rehome_kit_call(kit, "page", next_line());
  const rehome_kit_seen seen = rehome_kit_last(kit);
  printf("%d%c%d%c%s%c%s%c%s%c%s%c", outcome, 0, seen.code, 0, seen.result, 0, seen.reason, 0, seen.cause, 0,
         seen.log, 0);
  rehome_kit_free(kit);
  return 0;
}
