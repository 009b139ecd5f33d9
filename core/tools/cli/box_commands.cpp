#include <algorithm>

#include "core/agent/deployment.h"
#include "core/agent/duties.h"
#include "core/protocol/cordons.h"
#include "core/protocol/evidence.h"
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/move_text.h"
#include "core/tools/operations/box_view.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

struct Cordoned {
  BoxName box;
  bool cordoned = false;
  REHOME_FIELDS(box, cordoned)
};

struct Forgotten {
  BoxName box;
  std::vector<HostName> holds;
  REHOME_FIELDS(box, holds)
};

Refusable<Exit> list_boxes(Shell& shell, const Words& /*words*/) {
  Task& task = *TRY(shell.task());
  TRY(check_store_exists(task, shell.config().box));
  const Fleet fleet = TRY(read_fleet(task));
  for (const auto& [box, why] : fleet.unreadable) Shell::say(why);
  const std::vector<BoxView> boxes = TRY(views_of_boxes(task, fleet, shell.config().box.silent_after));
  std::vector<std::vector<std::string>> rows{{"BOX", "REGION", "AGENT", "INSTANCES", "ROLES", "APPS"}};
  std::string stubs;
  for (const BoxView& box : boxes) {
    stubs += describe(box.stubs);
    const char* absence = fleet.find(box.box)->signed_off ? "ended" : "silent";
    std::string agent = box.fresh ? "fresh" : text("{} since {}", absence, box.seen_at);
    if (box.cordoned) agent += ", cordoned";
    rows.push_back({box.box.str(), box.region.str(), agent, std::to_string(box.hosts.size()),
                    join(box.roles, ","), join(box.apps, ",")});
  }
  return shell.print_list(encode(boxes), table(rows) + (stubs.empty() ? "" : "\n" + stubs),
                          fleet.unreadable.empty());
}

Refusable<Exit> forget_box(Shell& shell, const Words& words) {
  Forgotten forgotten{TRY(words.as<BoxName>("NAME"))};
  const BoxName& box = forgotten.box;
  Task& task = *TRY(shell.task());
  std::vector<HostName> unreadable;
  const std::vector<Record> records = TRY(read_instances(task, &unreadable));
  if (!unreadable.empty()) {
    return refuse(RefusalCode::unreadable_object,
                  "box {} may be in a move of {}, whose record is unreadable; restore or remove that first",
                  box, join(unreadable));
  }
  for (const Record& record : records) {
    // Another disk could then take the name, and report a stop that it knows nothing about.
    if (record.move && !duties_of(record, box).empty()) {
      return refuse(RefusalCode::box_in_use, "box {} takes part in the move of {}; end that move first", box,
                    record.host);
    }
    if (record.holder == box) forgotten.holds.push_back(record.host);
  }
  std::optional<Refusal> refused;
  const auto forget = [&](std::optional<FleetEntry> entry) -> Result<std::optional<FleetEntry>> {
    if (!entry) {
      refused = refusal(RefusalCode::not_found, "there is no box {}; see `rehome box list`", box);
    } else if (!entry->forgotten && entry->is_fresh(task.now(), shell.config().box.silent_after)) {
      refused =
          refusal(RefusalCode::box_in_use,
                  "box {} was heard from at {}; end its agent, or wait until it is silent", box, entry->at);
    }
    if (refused || entry->forgotten) return std::nullopt;
    entry->forgotten = true;
    return entry;
  };
  TRY(swap_object<FleetEntry>(task, keys::fleet_entry(box), forget));
  if (refused) return tl::unexpected(*refused);
  const std::string held = text("; the records still place {} there", join(forgotten.holds));
  return shell.print(encode(forgotten), text("forgot box {}{}", box, forgotten.holds.empty() ? "" : held));
}

Action cordon(bool is_cordoned) {
  return [is_cordoned](Shell& shell, const Words& words) -> Refusable<Exit> {
    const BoxName box = TRY(words.as<BoxName>("NAME"));
    Task& task = *TRY(shell.task());
    if (!TRY(read_cordons(task)).has(box) && !TRY(read_fleet_entry(task, box)))
      return refuse(RefusalCode::not_found, "there is no box {}; see `rehome box list`", box);
    TRY(set_cordon(task, box, is_cordoned));
    return shell.print(encode(Cordoned{box, is_cordoned}),
                       text("box {} takes {}", box,
                            is_cordoned ? "no new instances, and keeps those it has" : "instances again"));
  };
}

}  // namespace

void add_box_commands(const Menu& top) {
  const Menu box = top.group("box", "The machines that run an agent");
  box.command("list", "Show each box, whether it is heard from, and its armed roles", list_boxes);
  box.command("forget", "Drop a box that is gone, so that moves stop waiting for it and its name is free",
              forget_box)
      .argument("NAME", "The box")
      .example("ie-1");
  box.command("cordon", "Let no instance be created on a box, or move there", cordon(true))
      .argument("NAME", "The box")
      .example("ie-1");
  box.command("uncordon", "Let instances come to a box again", cordon(false))
      .argument("NAME", "The box")
      .example("ie-1");
  add_drain_command(box);
}

}  // namespace rehome
