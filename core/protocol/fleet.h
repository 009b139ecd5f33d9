// The boxes to which no instance may come.
#pragma once

#include <algorithm>

#include "core/protocol/refusal.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

struct Cordons {
  static constexpr int64_t format = 1;
  std::vector<BoxName> boxes;
  REHOME_FIELDS(boxes)

  bool has(const BoxName& box) const { return std::ranges::find(boxes, box) != boxes.end(); }
  // Why nothing may be placed on the box, if so.
  std::optional<Refusal> objection_to(const BoxName& box) const;
};

Result<Cordons> read_cordons(Context& context);
Status set_cordon(Context& context, const BoxName& box, bool is_cordoned);

}  // namespace rehome
