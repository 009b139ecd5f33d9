#include "core/protocol/fleet.h"

#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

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
  view.unlisted = entry.unlisted_asleep;
  view.asleep = entry.unlisted_asleep + std::ranges::count(entry.hosts, true, &ServedHost::asleep);
  for (const FleetStub& wired : entry.stubs) view.stubs.push_back(wired.stub);
  return view;
}

}  // namespace

Status add_to_fleet(Context& context, const BoxName& box, Fleet& fleet) {
  Result<std::optional<FleetEntry>> read = read_fleet_entry(context, box);
  if (failed_with(read, Code::corrupt)) {
    fleet.unreadable[box] = read.error().reason;
  } else if (std::optional<FleetEntry> entry = TRY(std::move(read))) {
    fleet.boxes[box] = std::move(*entry);
  }
  return {};
}

const FleetEntry* Fleet::find(const BoxName& box) const {
  const auto found = boxes.find(box);
  return found != boxes.end() ? &found->second : nullptr;
}

Result<Fleet> read_fleet(Context& context) {
  Fleet fleet;
  for (const ListedObject& object : TRY(context.call(hooks::store_list, {"", keys::fleet})).objects) {
    if (const auto box = keys::name_in<BoxName>(object.key, keys::fleet))
      TRY(add_to_fleet(context, *box, fleet));
  }
  return fleet;
}

Refusable<Key> load_shared_key(Context& context, const Config& config, const BoxName& holder) {
  Key key = TRY(locally(Key::load(config.box.key_file)));
  const Result<std::optional<FleetEntry>> read = read_fleet_entry(context, holder);
  const std::optional<FleetEntry> entry = failed_with(read, Code::corrupt) ? std::nullopt : TRY(read);
  if (!entry || entry->key_fingerprint.empty() || entry->key_fingerprint == key.fingerprint()) return key;
  return refuse(RefusalCode::key_mismatch, "the key_file here is not the key of box {}; copy it here",
                holder);
}

Result<bool> await_heartbeat(Context& context, const BoxName& box, const std::string& version,
                             Duration timeout) {
  // Each wait must end well within the timeout of a hook call.
  constexpr Duration longest_wait = 30s;
  for (const Deadline deadline(timeout); !deadline.passed();) {
    const WaitRequest change{"", keys::fleet_entry(box).key, version,
                             std::min(deadline.left(), longest_wait)};
    if (TRY(context.call(hooks::store_wait, change)).version != version) return true;
  }
  return false;
}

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

Result<std::vector<BoxView>> views_of_boxes(Context& context, const Fleet& fleet, Duration silent_after) {
  const Cordons cordons = TRY(read_cordons(context));
  std::vector<BoxView> views;
  views.reserve(fleet.boxes.size());
  for (const auto& [name, entry] : fleet.boxes)
    views.push_back(view_of_box(entry, entry.is_fresh(context.now(), silent_after), cordons.has(name)));
  return views;
}

}  // namespace rehome
