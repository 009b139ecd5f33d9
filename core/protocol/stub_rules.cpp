#include "core/protocol/stub_rules.h"

#include <algorithm>

#include "core/host/arming.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome {
namespace {

bool concerns(const FleetStub& wired, const AppName& app) {
  return !wired.apps || std::ranges::count(*wired.apps, app) > 0;
}

bool stalls_role(const FleetStub& wired, const HookInfo& role) {
  return std::ranges::count(wired.stalls, role.name) > 0;
}

bool has_ok_stub(const FleetEntry* box, std::string_view hook, const std::string& item) {
  return box != nullptr && std::ranges::any_of(box->stubs, [&](const FleetStub& wired) {
           return wired.stub.hook == hook && wired.stub.item == item && wired.stub.answer == Outcome::ok;
         });
}

std::vector<const FleetEntry*> participants(const Fleet& fleet, const Move& move) {
  std::vector<const FleetEntry*> entries;
  for (const BoxName& box : move.boxes) {
    if (!move.is_lost(box)) entries.push_back(fleet.find(box));
  }
  entries.push_back(fleet.find(move.target));
  std::erase(entries, nullptr);
  return entries;
}

// An `ok` stub stalls a target because its answer is compared with the source's real one. Returns true if
// that cannot happen: the source has the same stub, or the stub is of the version and the move allows an
// upgrade.
bool is_never_compared(const Stub& stub, const Fleet& fleet, const Move& move) {
  return stub.answer == Outcome::ok && (has_ok_stub(fleet.find(move.source), stub.hook, stub.item) ||
                                        (move.allow_upgrade && stub.hook == hooks::runtime_version.name));
}

std::optional<Refusal> objection_to_stalls(const FleetEntry& box, const Fleet& fleet, const AppName& app,
                                           const Move& move) {
  std::vector<std::string> forward;
  std::vector<std::string> back;
  for (const FleetStub& wired : box.stubs) {
    if (!concerns(wired, app) || is_never_compared(wired.stub, fleet, move)) continue;
    const std::string words = text("{} to {}", stubbed_step(wired.stub), wired.stub.answer);
    if (box.box == move.target ? stalls_role(wired, hooks::landing)
                               : stalls_role(wired, hooks::source) || stalls_role(wired, hooks::sealer)) {
      forward.push_back(words);
    } else if (move.mode == Mode::live && stalls_role(wired, hooks::rollback)) {
      back.push_back(words);
    }
  }
  if (!forward.empty()) {
    return refusal(RefusalCode::not_armed,
                   "box {} has stubbed {}, so the move could not finish; remove that stub there", box.box,
                   join(forward));
  }
  if (back.empty()) return std::nullopt;
  return refusal(RefusalCode::not_armed,
                 "box {} has stubbed {}, so the move could not roll back; remove that stub there, or move "
                 "with --offline",
                 box.box, join(back));
}

// A source that stubs both `seal` and `land` of an item puts the stub's data into the seal. A target that
// really lands the item would overwrite its own data with that.
std::vector<Refusal> objections_to_stubbed_items(const Fleet& fleet, const AppName& app, const Move& move) {
  const FleetEntry* source = fleet.find(move.source);
  const FleetEntry* target = fleet.find(move.target);
  std::vector<Refusal> objections;
  if (source == nullptr || target == nullptr) return objections;
  for (const FleetStub& wired : source->stubs) {
    const Stub& stub = wired.stub;
    if (stub.hook != hooks::item_seal.name || stub.answer != Outcome::ok || !concerns(wired, app) ||
        !has_ok_stub(source, hooks::item_land.name, stub.item) ||
        has_ok_stub(target, hooks::item_land.name, stub.item))
      continue;
    objections.push_back(refusal(RefusalCode::not_armed,
                                 "box {} has stubbed the item {}, so box {} would overwrite its own with the "
                                 "stub's data; stub its `land` there too, or remove the stub",
                                 move.source, stub.item, move.target));
  }
  return objections;
}

}  // namespace

void add_stubs(std::vector<Stub>& stubs, const std::vector<Stub>& more) {
  for (const Stub& stub : more) {
    if (std::ranges::count(stubs, stub) == 0) stubs.push_back(stub);
  }
}

std::vector<Stub> stubs_for_app(const std::vector<FleetStub>& stubs, const AppName& app) {
  std::vector<Stub> shown;
  for (const FleetStub& wired : stubs) {
    if (wired.stub.item.empty() || concerns(wired, app)) shown.push_back(wired.stub);
  }
  return shown;
}

std::vector<Stub> published_stubs(const Fleet& fleet, const AppName& app, const Move& move) {
  std::vector<Stub> stubs;
  for (const FleetEntry* box : participants(fleet, move)) add_stubs(stubs, stubs_for_app(box->stubs, app));
  return stubs;
}

std::vector<Stub> stubs_of_move(const Evidence& evidence) {
  std::vector<Stub> stubs = evidence.move().stubs;
  for (const Report& report : evidence.reports) add_stubs(stubs, report.stubs);
  return stubs;
}

std::vector<Refusal> objections_to_stubs(const Fleet& fleet, const AppName& app, const Move& move) {
  std::vector<Refusal> objections = objections_to_stubbed_items(fleet, app, move);
  for (const FleetEntry* box : participants(fleet, move)) {
    if (auto objection = objection_to_stalls(*box, fleet, app, move)) objections.push_back(*objection);
  }
  return objections;
}

bool lands_schedule(std::string_view hook) {
  return hook == hooks::landing_timers.name || hook == hooks::landing_next_due.name ||
         hook == hooks::landing_replication.name;
}

bool skips_schedule(const Stub& stub) { return stub.answer == Outcome::ok && lands_schedule(stub.hook); }

}  // namespace rehome
