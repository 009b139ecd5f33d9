#include <algorithm>

#include "core/agent/duties.h"
#include "core/agent/identity.h"
#include "core/cli/commands.h"
#include "core/moves/cordons.h"
#include "core/moves/evidence.h"
#include "core/moves/records.h"
#include "sdk/model/keys.h"
#include "sdk/model/objects.h"

namespace rehome {
namespace {

struct BoxLine {
  BoxName box;
  Region region;
  bool fresh = false;
  std::vector<std::string> roles;  // The armed ones.
  Time seen;
  std::string version;
  DiskId disk;
  std::vector<AppName> apps;
  std::vector<HostName> hosts;
  bool cordoned = false;
  REHOME_FIELDS(box, region, fresh, roles, seen, version, disk, apps, hosts, cordoned)
};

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

BoxLine line_of(const FleetEntry& entry, bool fresh) {
  BoxLine line{entry.box, entry.region, fresh, {}, entry.at, entry.version, entry.disk};
  for (const auto& [role, state] : entry.roles) {
    if (state.armed) line.roles.push_back(role);
  }
  for (const FleetApp& app : entry.apps) line.apps.push_back(app.name);
  for (const ServedHost& served : entry.hosts) line.hosts.push_back(served.host);
  return line;
}

Refusable<Exit> list_boxes(Shell& shell, const Words& /*words*/) {
  Task& task = *TRY(shell.task());
  TRY(prepare_new_stores(task, shell.config()));
  const Fleet fleet = TRY(read_fleet(task));
  for (const auto& [box, why] : fleet.unreadable) Shell::say(why);
  const Cordons cordons = TRY(read_cordons(task));
  std::vector<BoxLine> lines;
  std::vector<std::vector<std::string>> rows{{"BOX", "REGION", "AGENT", "INSTANCES", "ROLES", "APPS"}};
  for (const auto& [name, entry] : fleet.boxes) {
    BoxLine& line =
        lines.emplace_back(line_of(entry, entry.is_fresh(task.now(), shell.config().box.silent_after)));
    std::string agent =
        line.fresh ? "fresh" : text("{} since {}", entry.signed_off ? "ended" : "silent", entry.at);
    line.cordoned = cordons.has(name);
    if (line.cordoned) agent += ", cordoned";
    rows.push_back({name.str(), line.region.str(), agent, std::to_string(line.hosts.size()),
                    join(line.roles, ","), join(line.apps, ",")});
  }
  return shell.print(encode(lines), table(rows));
}

Refusable<Exit> forget_box(Shell& shell, const Words& words) {
  Forgotten forgotten{TRY(words.as<BoxName>("NAME"))};
  const BoxName& box = forgotten.box;
  Task& task = *TRY(shell.task());
  for (const Record& record : TRY(read_instances(task))) {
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
      .argument("NAME", "The box");
  box.command("cordon", "Let no instance be created on a box, or move there", cordon(true))
      .argument("NAME", "The box");
  box.command("uncordon", "Undo that", cordon(false)).argument("NAME", "The box");
  add_drain_command(box);
}

}  // namespace rehome
