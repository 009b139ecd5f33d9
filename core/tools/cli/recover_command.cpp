#include "core/tools/cli/recover_command.h"

#include <algorithm>
#include <future>

#include "core/protocol/stub_rules.h"
#include "core/tools/cli/move_text.h"
#include "core/tools/cli/questions.h"

namespace rehome {
namespace {

constexpr int64_t default_parallel_recoveries = 16;
constexpr Duration recovery_poll_interval = 100ms;
constexpr Duration recovery_summary_interval = 10s;

using RecoveryEntries = std::vector<RecoveryEntry>;

struct RecoveryReport {
  std::optional<BoxName> box;
  bool ok = false;
  bool dry_run = false;
  int64_t recovered = 0;
  int64_t remaining = 0;
  int64_t elapsed_ms = 0;
  RecoveryEntries instances;
  REHOME_FIELDS(box, ok, dry_run, recovered, remaining, elapsed_ms, instances)
};

int64_t count_with(RecoveryResult result, const RecoveryEntries& entries) {
  return std::ranges::count(entries, result, &RecoveryEntry::result);
}

RecoveryEntries sorted_for_reading(RecoveryEntries entries) {
  std::ranges::sort(entries, {}, [](const RecoveryEntry& each) { return std::pair(each.result, each.host); });
  return entries;
}

std::string time_since(Time then, Time now) {
  return format_duration(std::max<Duration>(1s, std::chrono::ceil<std::chrono::seconds>(now - then)));
}

std::string loss_of(const RecoveryEntry& entry, Time now) {
  if (entry.evicted) return "nothing, as it is evicted";
  std::string loss =
      text("what was written after {} ({} ago)", entry.copied_at.value(), time_since(*entry.copied_at, now));
  if (entry.result == RecoveryResult::recovering) return loss + "; its relocation has begun already";
  if (entry.copied_on == entry.source) return loss;
  return text("{}; that was before it left {}, whose parked copy is newer", loss, entry.copied_on.value());
}

// Lists what each instance would lose, and then those that cannot be recovered.
std::string recovery_plan_text(const Recovery& recovery, Time now) {
  std::string lines;
  for (const auto& [box, last] : recovery.dead_boxes()) {
    if (last.at)
      lines += text("Box {} was last heard from at {} ({} ago).\n", box, *last.at, time_since(*last.at, now));
  }
  TableRows going{{"HOST", "FROM", "TO", "SIZE", "WOULD LOSE"}};
  std::string without_copy;
  std::string refused;
  std::vector<Stub> stubs;
  for (const RecoveryEntry& each : sorted_for_reading(recovery.instances())) {
    add_stubs(stubs, each.stubs);
    if (each.result == RecoveryResult::no_copy) without_copy += text("  {}\n", each.host);
    if (each.result == RecoveryResult::refused) refused += text("  {}: {}\n", each.host, each.reason);
    if (each.has_ended()) continue;
    going.push_back({each.host.str(), each.source.value().str(), each.target.value().str(),
                     each.copied_on ? format_bytes(each.bytes) : "", loss_of(each, now)});
  }
  if (going.size() > 1) lines += table(going);
  if (!without_copy.empty())
    lines += "These have no standby copy, and stay down until their box returns:\n" + without_copy;
  if (!refused.empty()) lines += "These cannot be recovered now:\n" + refused;
  return lines + describe(stubs);
}

std::string outcome_of(const RecoveryEntry& entry) {
  if (entry.result == RecoveryResult::waiting) return "not tried";
  return replace_all(std::string(name_of(entry.result)), "_", " ");
}

// Runs the recovery, with a line for each instance as it ends. Returns false if a signal interrupted it.
bool run_recovery(Cli& cli, Recovery& recovery) {
  const Stopwatch clock;
  std::set<HostName> ended;
  for (const RecoveryEntry& each : recovery.instances()) {
    if (each.has_ended()) ended.insert(each.host);
  }
  const size_t left_out = ended.size();
  std::stop_source stop;
  const std::future<void> work = std::async(std::launch::async, [&] { recovery.run(stop.get_token()); });
  Deadline next_summary(recovery_summary_interval);
  for (bool is_done = false; !is_done;) {
    is_done = work.wait_for(recovery_poll_interval) == std::future_status::ready;
    if (cli.is_interrupted()) stop.request_stop();
    const RecoveryEntries all = recovery.instances();
    for (const RecoveryEntry& each : all) {
      if (!each.has_ended() || !ended.insert(each.host).second) continue;
      Cli::say(text("[{}/{}] {}: {}", ended.size() - left_out, all.size() - left_out, each.host,
                    each.result == RecoveryResult::recovered
                        ? text("recovered on {}", *each.target)
                        : text("{} ({})", outcome_of(each), each.reason)));
    }
    if (!next_summary.passed()) continue;
    next_summary = Deadline(recovery_summary_interval);
    Cli::say(text("{} of {} done, {} under way, after {} s", ended.size() - left_out, all.size() - left_out,
                  count_with(RecoveryResult::recovering, all), clock.elapsed() / 1s));
  }
  return !stop.stop_requested();
}

std::string recovery_report_text(const RecoveryReport& report) {
  if (report.instances.empty()) return "There is no instance to recover.";
  TableRows rows{{"HOST", "RESULT", "TO", "DATA AS OF", ""}};
  for (const RecoveryEntry& each : report.instances) {
    const bool has_begun = each.move && each.result != RecoveryResult::refused;
    rows.push_back({each.host.str(), outcome_of(each), has_begun ? each.target.value().str() : "",
                    has_begun ? each.copied_at.value().str() : "", each.reason});
  }
  std::string lines = table(rows) + text("Recovered {} of {} in {} s.\n", report.recovered,
                                         report.instances.size(), report.elapsed_ms / 1000);
  if (count_with(RecoveryResult::held_up, report.instances) > 0)
    lines +=
        "Mend what holds an instance up and give this again, or give it up with `rehome move abort HOST`.\n";
  if (report.recovered > 0)
    lines += "If the dead box returns, it parks its copies of those, with the writes that were lost.\n";
  if (report.ok && report.box)
    lines += text("If it is gone for good, run `rehome box forget {}`.\n", *report.box);
  return lines;
}

RecoveryReport report_on(const Recovery& recovery, const std::optional<BoxName>& box) {
  RecoveryReport report{.box = box, .instances = sorted_for_reading(recovery.instances())};
  const int64_t healthy = count_with(RecoveryResult::recovered, report.instances);
  report.recovered = healthy + count_with(RecoveryResult::unhealthy, report.instances);
  report.remaining = std::ssize(report.instances) - report.recovered;
  report.ok = healthy == std::ssize(report.instances);
  return report;
}

Exit exit_status_after(const RecoveryEntries& entries) {
  const auto has = [&](RecoveryResult result) { return count_with(result, entries) > 0; };
  if (has(RecoveryResult::held_up) || has(RecoveryResult::back)) return Exit::move_failed;
  if (has(RecoveryResult::unhealthy)) return Exit::error;
  return Exit::refused;
}

// Asks the one question, and then listens for the boxes. Among named hosts, a box that is alive refuses only
// its own instances, when their turn comes.
Refusable<void> confirm_death(Task& task, const CommandArgs& args, const Recovery& recovery,
                              bool is_whole_box) {
  std::vector<BoxName> boxes;
  for (const auto& [box, last] : recovery.dead_boxes()) boxes.push_back(box);
  if (boxes.empty()) return {};
  Cli::say(text("You vouch that {} is off, apps included, since an app outlives its agent.",
                join(boxes, " and ")));
  TRY(confirm(args, "Is that so?"));
  for (const auto& [box, last] : recovery.dead_boxes()) {
    Refusable<void> dead = await_silence(task, last);
    if (!dead && is_whole_box) return dead;
  }
  return {};
}

Refusable<Exit> recover_box(Cli& cli, const CommandArgs& args) {
  return recover_instances(cli, args, {.box = TRY(args.as<BoxName>("NAME"))});
}

}  // namespace

Refusable<void> await_silence(Task& task, const LastHeartbeat& last) {
  if (!last.listen_until.passed()) {
    Cli::say(text("Box {} was heard from only just now. Listening for {} to be sure that it is dead.",
                  last.box,
                  format_duration(std::chrono::ceil<std::chrono::seconds>(last.listen_until.left()))));
  }
  return check_box_is_dead(task, last);
}

Refusable<Exit> recover_instances(Cli& cli, const CommandArgs& args, RecoveryOptions options) {
  const std::optional<BoxName> box = options.box;
  options.destinations = args.all("--to");
  options.allow_upgrade = args.has("--allow-upgrade");
  options.parallel = TRY(args.number("--parallel", 1, 200)).value_or(default_parallel_recoveries);
  options.by = operator_name();
  Task& task = *TRY(cli.task());
  Recovery recovery(task, std::move(options));
  TRY(recovery.plan());
  const std::string plan = recovery_plan_text(recovery, task.now());
  if (args.has("--dry-run")) {
    RecoveryReport report = report_on(recovery, box);
    report.dry_run = true;
    report.ok = std::ranges::none_of(report.instances, &RecoveryEntry::has_ended);
    const Exit printed = cli.print(encode(report), plan + "Nothing was changed.");
    return report.ok ? printed : Exit::refused;
  }
  if (!plan.empty()) Cli::say(plan);
  TRY(confirm_death(task, args, recovery, box.has_value()));

  block_stop_signals();
  const Stopwatch clock;
  const bool has_run = run_recovery(cli, recovery);
  RecoveryReport report = report_on(recovery, box);
  report.elapsed_ms = clock.elapsed().count();
  const Exit printed = cli.print(encode(report), recovery_report_text(report));
  if (report.ok) return printed;
  if (has_run) return exit_status_after(report.instances);
  Cli::say(
      "Interrupted. An app whose relocation has begun may stay down; give the same command again to go on.");
  return Exit::error;
}

void add_box_recover_command(const CommandBuilder& box) {
  box.command("recover", "Relocate every instance of a dead box from its standby copy; run it again to go on",
              recover_box)
      .argument("NAME", "The dead box")
      .required_list("--to", "DEST", "Boxes or regions; each instance goes where there are fewest")
      .option("--parallel", "N", "How many land their data at once; else 16")
      .flag("--allow-upgrade", "Let a target run another build than the dead box, and record that")
      .flag("--dry-run", "Change nothing; show what each would lose, and where it would go")
      .flag("--yes", "Vouch that the box is off, and accept the loss of what the copies lack")
      .example("ie-1 --to uk-1 uk-2");
}

}  // namespace rehome
