/* Plugins that the loader must refuse. The build makes one for each defect. */
#include <string.h>

#include "rehome/plugin.h"

#ifdef NO_SYMBOL
#define rehome_plugin_entry some_other_entry
#endif
#ifndef MAJOR
#define MAJOR REHOME_ABI_MAJOR
#endif
#ifndef MINOR
#define MINOR REHOME_ABI_MINOR
#endif
#ifndef SIZE
#define SIZE sizeof(rehome_plugin)
#endif
#ifndef HOOK
#define HOOK "before_cut"
#endif

static rehome_outcome start(const rehome_call* call, void** state) {
  const char* reason = "its licence server is down";
  (void)state;
  call->host->explain(call, REHOME_CODE_UNAVAILABLE, reason, strlen(reason), "", 0);
  return REHOME_FAIL;
}

static rehome_outcome handle(void* state, const rehome_call* call) {
  (void)state;
  (void)call;
  return REHOME_OK;
}

static const rehome_hook hook = {sizeof(rehome_hook), HOOK, handle, NULL, NULL};
static const rehome_hook* const hooks[] = {&hook, NULL};
static const rehome_plugin plugin = {SIZE, MAJOR, MINOR, "broken", "1", NULL, 0, hooks, start, NULL};

const rehome_plugin* rehome_plugin_entry(void) { return &plugin; }
