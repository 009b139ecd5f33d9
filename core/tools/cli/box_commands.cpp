// The `box` commands: list, forget, cordon, uncordon and drain.
#include <algorithm>

#include "core/agent/deployment.h"
#include "core/agent/role_caller.h"
#include "core/protocol/evidence.h"
#include "core/protocol/fleet.h"
#include "core/protocol/records.h"
#include "core/protocol/stub_rules.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/follower.h"
#include "core/tools/cli/host_selection.h"
#include "core/tools/cli/move_text.h"
#include "core/tools/cli/recover_command.h"
#include "core/tools/operations/drain.h"
#include "core/tools/operations/store_move_api.h"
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

Refusable<Exit> list_boxes(Cli& cli, const CommandArgs& /*args*/) {
  Task& task = *TRY(cli.task());
  TRY(check_store_exists(task, cli.config().box));
  const Fleet fleet = TRY(read_fleet(task));
  for (const auto& [box, why] : fleet.unreadable) Cli::say(why);
  const std::vector<BoxView> boxes = TRY(views_of_boxes(task, fleet, cli.config().box.silent_after));
  TableRows rows{{"BOX", "REGION", "AGENT", "INSTANCES", "ROLES", "APPS"}};
  std::string stubs;
  for (const BoxView& box : boxes) {
    stubs += describe(box.stubs);
    const char* absence = fleet.find(box.box)->signed_off ? "ended" : "silent";
    std::string agent = box.fresh ? "fresh" : text("{} since {}", absence, box.seen_at);
    if (box.cordoned) agent += ", cordoned";
    const std::string asleep = box.asleep > 0 ? text(" ({} asleep)", box.asleep) : "";
    rows.push_back({box.box.str(), box.region.str(), agent,
                    text("{}{}", std::ssize(box.hosts) + box.unlisted, asleep), join(box.roles, ","),
                    join(box.apps, ",")});
  }
  return cli.print_list(encode(boxes), table(rows) + (stubs.empty() ? "" : "\n" + stubs),
                        fleet.unreadable.empty());
}

Refusable<Exit> forget_box(Cli& cli, const CommandArgs& args) {
  Forgotten forgotten{TRY(args.as<BoxName>("NAME"))};
  const BoxName& box = forgotten.box;
  Task& task = *TRY(cli.task());
  std::vector<HostName> unreadable;
  const std::vector<Record> records = TRY(read_instances(task, &unreadable));
  if (!unreadable.empty()) {
    return refuse(RefusalCode::unreadable_object,
                  "box {} may be in a move of {}, whose record is unreadable; restore or remove that first",
                  box, join(unreadable));
  }
  for (const Record& record : records) {
    // Otherwise another disk could take the name, and report a stop that it knows nothing about.
    if (record.move && !assigned_roles(record, box).empty()) {
      return refuse(RefusalCode::box_in_use, "box {} takes part in the move of {}; end that move first", box,
                    record.host);
    }
    if (record.holder == box) forgotten.holds.push_back(record.host);
  }
  std::optional<Refusal> refused;
  const auto forget = [&](std::optional<FleetEntry> entry) -> Result<std::optional<FleetEntry>> {
    if (!entry) {
      refused = refusal(RefusalCode::not_found, "there is no box {}; see `rehome box list`", box);
    } else if (!entry->forgotten && entry->is_fresh(task.now(), cli.config().box.silent_after)) {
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
  const std::string held = text("; the records still place {} there", first_hosts(forgotten.holds));
  return cli.print(encode(forgotten), text("forgot box {}{}", box, forgotten.holds.empty() ? "" : held));
}

Action cordon(bool is_cordoned) {
  return [is_cordoned](Cli& cli, const CommandArgs& args) -> Refusable<Exit> {
    const BoxName box = TRY(args.as<BoxName>("NAME"));
    Task& task = *TRY(cli.task());
    if (!TRY(read_cordons(task)).has(box) && !TRY(read_fleet_entry(task, box)))
      return refuse(RefusalCode::not_found, "there is no box {}; see `rehome box list`", box);
    TRY(set_cordon(task, box, is_cordoned));
    return cli.print(encode(Cordoned{box, is_cordoned}),
                     text("box {} takes {}", box,
                          is_cordoned ? "no new instances, and keeps those it has" : "instances again"));
  };
}

constexpr Duration drain_poll_interval = 100ms;
constexpr Duration progress_interval = 10s;

struct DrainReport {
  BoxName box;
  bool ok = false;
  bool dry_run = false;
  int64_t moved = 0;
  int64_t remaining = 0;
  int64_t elapsed_ms = 0;
  std::vector<DrainEntry> instances;
  REHOME_FIELDS(box, ok, dry_run, moved, remaining, elapsed_ms, instances)
};

int64_t moved_by(const Drain& drain) {
  return drain.count(DrainResult::moved) + drain.count(DrainResult::unhealthy);
}

bool has_ended(const DrainEntry& instance) { return instance.result > DrainResult::moving; }

std::string result_of(const DrainEntry& instance, bool is_dry_run) {
  if (instance.result == DrainResult::waiting) return is_dry_run ? "would move" : "not tried";
  return instance.result == DrainResult::back ? "back home"
                                              : replace_all(std::string(name_of(instance.result)), "_", " ");
}

// Prints a line for each instance when its move ends, and a summary at intervals.
class DrainDisplay {
 public:
  void show(const Drain& drain, Duration elapsed) {
    const std::vector<DrainEntry>& all = drain.instances();
    for (const DrainEntry& each : all) {
      if (!has_ended(each) || !reported_.insert(each.host).second) continue;
      Cli::say(text("[{}/{}] {}: {}{}{}", reported_.size(), all.size(), each.host, result_of(each, false),
                    each.target && each.result <= DrainResult::unhealthy ? text(" to {}", *each.target) : "",
                    each.reason.empty() ? "" : text(" ({})", each.reason)));
    }
    if (!next_summary_.passed()) return;
    next_summary_ = Deadline(progress_interval);
    int64_t bytes = 0;
    int64_t done = 0;
    std::string waits;
    for (const DrainEntry& each : all) {
      bytes += each.bytes;
      done += has_ended(each) ? each.bytes : 0;
      if (!has_ended(each) && waits.empty() && !each.reason.empty())
        waits = text("; {}: {}", each.host, each.reason);
    }
    Cli::say(text("{} of {} done, {} of {}, {} moving, after {} s{}", reported_.size(), all.size(),
                  format_bytes(done), format_bytes(bytes), drain.count(DrainResult::moving), elapsed / 1s,
                  waits));
  }

 private:
  std::set<HostName> reported_;
  Deadline next_summary_{progress_interval};
};

// Advances the drain until it is done. Returns false if a signal interrupted it.
Refusable<bool> run_drain(Task& task, MoveApi& api, Drain& drain, const Stopwatch& clock) {
  DrainDisplay display;
  while (true) {
    const Stopwatch since_poll;
    Refusable<bool> has_more = drain.advance();
    if (!has_more && has_more.error().code != RefusalCode::store_unavailable) return has_more;
    if (!has_more) task.log(Level::warning, has_more.error().error);
    display.show(drain, clock.elapsed());
    if (has_more && !*has_more) return true;
    api.await_change(1s);
    // Every report of every move counts as a change, so limit how often the loop runs.
    if (await_signal(std::max(0ms, drain_poll_interval - since_poll.elapsed())) != 0) return false;
  }
}

Exit print_report(const Cli& cli, const Drain& drain, DrainReport report) {
  report.instances = drain.instances();
  std::ranges::sort(report.instances, {},
                    [](const DrainEntry& each) { return std::pair(each.result, each.host); });
  report.moved = moved_by(drain);
  report.remaining = std::ssize(report.instances) - report.moved;
  const int64_t refused = drain.count(DrainResult::refused);
  report.ok = report.dry_run ? refused == 0 : drain.count(DrainResult::moved) == std::ssize(report.instances);

  TableRows rows{{"HOST", "RESULT", "TO", "SIZE", "PAUSE", ""}};
  std::vector<Stub> stubs;
  for (const DrainEntry& each : report.instances) {
    add_stubs(stubs, each.stubs);
    rows.push_back({each.host.str(), result_of(each, report.dry_run), each.target ? each.target->str() : "",
                    format_bytes(each.bytes), each.pause_ms ? text("{} ms", *each.pause_ms) : "",
                    each.reason});
  }
  const std::string summary =
      report.dry_run
          ? text("{} of {} could leave box {}", report.remaining - refused, report.remaining, report.box)
          : text("{} of {} left box {} in {} s; it stays cordoned", report.moved, report.instances.size(),
                 report.box, report.elapsed_ms / 1000);
  const Exit printed =
      cli.print(encode(report), (report.instances.empty() ? "" : table(rows)) + describe(stubs) + summary);
  if (report.ok) return printed;
  if (drain.count(DrainResult::back) + drain.count(DrainResult::held_up) > 0) return Exit::move_failed;
  return refused > 0 ? Exit::refused : Exit::error;
}

Refusable<Exit> drain_box(Cli& cli, const CommandArgs& args) {
  block_stop_signals();
  const Stopwatch clock;
  const BoxName box = TRY(args.as<BoxName>("NAME"));
  const std::optional<int64_t> asked = TRY(args.number("--parallel", 1, 1000));
  Task& task = *TRY(cli.task());
  const int64_t slots = cli.config().moves.max_moves;
  if (asked > slots)
    Cli::say(text("moves.max_moves is {}, so no more that are awake move at once; raise it in {}", slots,
                  cli.config().file));
  const int64_t sleeping_slots = cli.config().moves.max_sleeping_moves;
  StoreMoveApi api(task, operator_name() + std::string(drain_operator_suffix));
  Drain drain = TRY(Drain::prepare(task, api,
                                   {box, args.all("--to"), mode_in(args), args.has("--allow-upgrade"),
                                    std::min(slots, asked.value_or(slots)), args.has("--keep-going"),
                                    std::min(sleeping_slots, asked.value_or(sleeping_slots))}));
  if (args.has("--dry-run")) {
    TRY(drain.dry_run());
    return print_report(cli, drain, {.box = box, .dry_run = true});
  }
  TRY(set_cordon(task, box, true));
  const bool has_run = TRY(run_drain(task, api, drain, clock));
  const Exit status = print_report(cli, drain, {.box = box, .elapsed_ms = clock.elapsed().count()});
  if (!has_run) {
    Cli::say(text("Interrupted. {}; run the drain again to go on.",
                  mode_in(args) == Mode::live ? "Moves in flight go on by themselves"
                                              : "An app in mid-move stays down"));
  } else if (drain.count(DrainResult::waiting) > 0) {
    Cli::say("The drain stopped at its first failure. Mend that, or run it again with --keep-going.");
  }
  return has_run ? status : Exit::error;
}

}  // namespace

void add_box_commands(const CommandBuilder& top) {
  const CommandBuilder box = top.group("box", "The machines that run an agent");
  box.command("list", "Show each box, whether it is heard from, and its armed roles", list_boxes);
  add_box_add_command(box);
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
  box.command("drain", "Cordon a box, and move every instance off it; run it again to go on", drain_box)
      .argument("NAME", "The box")
      .required_list("--to", "DEST", "Boxes or regions; each instance goes where there is most room")
      .option("--parallel", "N",
              "How many move at once; at most, and by default, moves.max_moves, or max_sleeping_moves")
      .flag("--keep-going", "Go on with the others when one fails or is refused")
      .flag("--offline", "Stop each app first, and copy then")
      .flag("--allow-upgrade", "Let a target run another build than the source, and record that")
      .flag("--dry-run", "Change nothing; show where each would go, or why it could not")
      .example("ie-1 --to uk-1 uk-2 --keep-going");
  add_box_recover_command(box);
}

}  // namespace rehome
