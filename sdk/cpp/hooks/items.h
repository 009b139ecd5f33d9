// Manifest items from YAML: something that rehome knows nothing about, which a move carries and verifies.
// These two are wired for each item under `items:`, and not under `hooks:`.
#pragma once

#include "sdk/cpp/hooks/observers.h"

namespace rehome {

constexpr size_t item_data_limit = size_t{1} << 20U;

struct ItemCall {
  std::string item;
  MoveMoment moment;
  std::string data;  // For item.land: what item.seal gave on the source.
  REHOME_FIELDS(item, moment, data)
};

struct ItemData {
  std::string data;  // Any bytes, up to 1 MiB. They travel encrypted. For a script, its standard output.
  REHOME_FIELDS(data)
};

namespace hooks {

inline constexpr Hook<ItemCall, ItemData> item_seal{"item.seal", trait::leaf,
                                                    "Gives an item's data as it is on this box, and changes "
                                                    "nothing; the target must give what the source did."};
inline constexpr Hook<ItemCall> item_land{"item.land", trait::leaf | trait::effect,
                                          "Puts an item's data in place on the target, where it differs."};

}  // namespace hooks
}  // namespace rehome
