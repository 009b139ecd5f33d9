// The deployment's key, as a plugin gets it.
#pragma once

#include "sdk/cpp/types/box.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// A key that is not there now may be put back, so this waits.
inline Result<Key> load_box_key(const BoxInfo& box) {
  Result<Key> key = Key::load(box.key_file);
  if (key) return key;
  return caused_by(waiting(Code::unavailable, "box {} cannot read its key_file", box.name),
                   key.error().str());
}

}  // namespace rehome
