// What a plugin is told when it starts.
#pragma once

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

struct BoxInfo {
  BoxName name;
  Region region;
  Path data_dir;
  Path key_file;
  std::string store;             // The control store's URL.
  std::string data_store;        // This box's data store; empty when that is the control store.
  Duration silent_after = 2min;  // A box whose fleet entry is older is silent, and a report stale.
  int64_t reserve_bytes = int64_t{64} << 20U;  // What this box's bulk writes must leave free on a disk.
  REHOME_FIELDS(name, region, data_dir, key_file, store, data_store, silent_after, reserve_bytes)
};

struct Setup {
  std::string name;  // The entry under `plugins:`.
  Value config;
  BoxInfo box;
  REHOME_FIELDS(name, config, box)
};

// Of the program and its bundled plugins.
const char* release_version();

}  // namespace rehome
