// The contract of the item hooks. The two boxes of a scratch move start with the same data, so such a move
// never calls item.land.
#include "core/tools/contracts/lone_box.h"

namespace rehome::contracts {
namespace {

Status land_and_read_back(Trial& trial, const Config& config) {
  ItemCall item{trial_item, TRY(sample_moment(config))};
  // The plugin is started anew for each call, as after a restart of the agent.
  const auto seal = [&] { return ask(BoxHooks(config).task(), hooks::item_seal, {item.item, item.moment}); };
  trial.begin("two calls of item.seal");
  const std::string before = TRY(seal()).data;
  TRY(require(TRY(seal()).data == before, "they gave different data"));

  trial.begin("the landing of other data");
  item.data = before + "changed by verify\n";
  const Result<Nothing> landed = ask(BoxHooks(config).task(), hooks::item_land, item);
  if (!landed && landed.error().outcome == Outcome::fail) {
    trial.note = "item.land refused the sample data, so this does not show that it lands any";
    return {};
  }
  TRY(landed);
  TRY(require(TRY(seal()).data == item.data, "item.seal did not give what item.land had accepted"));
  item.data = before;
  trial.begin("the landing of the first data again");
  TRY(ask(BoxHooks(config).task(), hooks::item_land, item));
  return {};
}

}  // namespace

Case item_case() {
  return {"item", "have item.land keep its data where item.seal reads it, or refuse it", [](Trial& trial) {
            return on_lone_box(trial,
                               [&](const Config& config) { return land_and_read_back(trial, config); });
          }};
}

}  // namespace rehome::contracts
