#include "core/protocol/fleet.h"

#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

std::optional<Refusal> Cordons::objection_to(const BoxName& box) const {
  if (!has(box)) return std::nullopt;
  return refusal(RefusalCode::box_cordoned,
                 "box {0} is cordoned; choose another, or run `rehome box uncordon {0}`", box);
}

Result<Cordons> read_cordons(Context& context) {
  return TRY(get_object<Cordons>(context, keys::control(keys::cordons))).value_or(Cordons());
}

Status set_cordon(Context& context, const BoxName& box, bool is_cordoned) {
  const auto change = [&](const std::optional<Cordons>& present) -> Result<std::optional<Cordons>> {
    Cordons next = present.value_or(Cordons());
    if (next.has(box) == is_cordoned) return std::nullopt;
    std::erase(next.boxes, box);
    if (is_cordoned) next.boxes.push_back(box);
    return next;
  };
  return swap_object<Cordons>(context, keys::control(keys::cordons), change);
}

}  // namespace rehome
