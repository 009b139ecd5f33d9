// The arguments with which the host starts a plugin: the plugin's own config, and the settings of the box.
// docs/config.md describes the settings.
#pragma once

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

struct BoxInfo {
  BoxName name;
  Region region;
  Path data_dir;           // Holds the box's own state. sdk/internal/box/disk.h has its layout.
  Path key_file;           // The deployment's key.
  std::string store;       // The URL of the control store, which all boxes share.
  std::string data_store;  // The URL of this box's store for bulk data. Empty means the control store.
  // A box whose fleet entry is this old counts as silent, and a report of this age as stale.
  Duration silent_after = 2min;
  int64_t reserve_bytes = int64_t{64} << 20U;  // The disk space that this box's bulk writes must leave free.
  REHOME_FIELDS(name, region, data_dir, key_file, store, data_store, silent_after, reserve_bytes)
};

struct Setup {
  std::string name;  // The name of the plugin's entry under `plugins:`.
  Value config;      // That entry's `config`, already checked against the plugin's schema.
  BoxInfo box;
  REHOME_FIELDS(name, config, box)
};

// Returns the version of the rehome program and its bundled plugins.
const char* release_version();

}  // namespace rehome
