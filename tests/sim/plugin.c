/* The simulated world's store, clock and runtime live in the simulator. This lets a config wire them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

#include "rehome/plugin.h"

const rehome_plugin* rehome_plugin_entry(void) {
  const rehome_plugin* (*entry)(void) = NULL;
  *(void**)&entry = dlsym(RTLD_DEFAULT, "simulated_world");
  return entry != NULL ? entry() : NULL;
}
