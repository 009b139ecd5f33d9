#include "core/protocol/fleet.h"


namespace rehome {
namespace {

BoxView view_of_box(const FleetEntry& entry, bool is_fresh, bool is_cordoned) {
  BoxView view{entry.box, entry.region, is_fresh, {}, entry.at, entry.version, entry.disk};
  view.cordoned = is_cordoned;
  for (const auto& [role, state] : entry.roles) {
    if (state.armed) {
      view.roles.push_back(role);
    } else {
      view.unarmed[role] = state.missing;
    }
  }
  for (const FleetApp& app : entry.apps) view.apps.push_back(app.name);
  for (const ServedHost& served : entry.hosts) view.hosts.push_back(served.host);
  for (const FleetStub& wired : entry.stubs) view.stubs.push_back(wired.stub);
  return view;
}

}  // namespace

Result<std::vector<BoxView>> views_of_boxes(Context& context, const Fleet& fleet, Duration silent_after) {
  const Cordons cordons = TRY(read_cordons(context));
  std::vector<BoxView> views;
  views.reserve(fleet.boxes.size());
  for (const auto& [name, entry] : fleet.boxes)
    views.push_back(view_of_box(entry, entry.is_fresh(context.now(), silent_after), cordons.has(name)));
  return views;
}

}  // namespace rehome
