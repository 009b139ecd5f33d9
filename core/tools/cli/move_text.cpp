#include "core/tools/cli/move_text.h"

#include <algorithm>

#include "core/host/arming.h"
#include "core/tools/cli/cli.h"

namespace rehome {
namespace {

struct ItemPurpose {
  std::string_view id;
  std::string_view clause;  // Completes "the check that ...".
};

constexpr std::array item_purposes{
    ItemPurpose{"eligible", "the move was allowed to start"},
    ItemPurpose{items::tombstone.id, "the store bars the old box from running the app"},
    ItemPurpose{items::db_tail.id, "the databases' last changes were sent"},
    ItemPurpose{items::archive.id, "the files' last changes were sent"},
    ItemPurpose{items::carry.id, "the env file, the instance key and the timers were sent"},
    ItemPurpose{items::audit.id, "a second read of the stopped data equals what was sent"},
    ItemPurpose{items::row.id, "the new box has reserved a port and a directory"},
    ItemPurpose{items::warm_cache.id,
                "no old data or other process is at the app's paths or port on the new box"},
    ItemPurpose{items::key_adoption.id, "no older instance key is left on the new box"},
    ItemPurpose{items::lease.id, "no earlier claim to run the app is left on the new box"},
    ItemPurpose{items::db.id, "the databases arrived intact"},
    ItemPurpose{items::files.id, "the files arrived intact"},
    ItemPurpose{items::config.id,
                "the variables from `rehome setting` arrived; the app's own config is not compared"},
    ItemPurpose{items::env.id, "the env file and the instance key are those of the old box"},
    ItemPurpose{items::env_pin.id, "the app would start with the same variables as on the old box"},
    ItemPurpose{items::timers.id, "the timers arrived"},
    ItemPurpose{items::next_due.id, "the next timer is due at the same time"},
    ItemPurpose{items::replication.id, "the instance's setting for standby copies arrived"},
    ItemPurpose{items::release.id, "the new box would run the same build"},
    ItemPurpose{"outside-paths", "you have moved what the app needs outside its directory"},
    ItemPurpose{"system", "you have set up the new box for the app"}};
static_assert(item_purposes.size() == sealer_items.size() + landing_items.size() + 3,
              "each item needs a purpose, and so do the three that only the status view has");

std::string_view purpose_of(std::string_view id) {
  for (const ItemPurpose& each : item_purposes) {
    if (each.id == id) return each.clause;
  }
  return "this entry under `items:` arrived";
}

// A box gives an item's trouble as "ID: DETAIL", and a move that has ended keeps only that text. Returns
// where the detail begins in `reason`, if that names the item. It decides only what is displayed.
std::optional<size_t> end_of_item_name(const std::string& reason, const std::string& id) {
  for (const char* before : {", ", ": "}) {
    const std::string mention = text("{}{}: ", before, id);
    if (const size_t at = reason.find(mention); at != std::string::npos) return at + mention.size();
  }
  return std::nullopt;
}

std::string headline(const View& view) {
  if (view.id)
    return text("{}: {} ({} move {} from {} to {})", view.host, view.state, *view.mode, *view.id,
                *view.source, *view.target);
  std::string place = text("{}: on box {}, {}", view.host, view.holder, view.serving);
  if (!view.staging) return place;
  return text("{}; {} {}", place, view.staging->ready ? "staged on" : "staging to", view.staging->target);
}

std::string labelled(std::string_view label, const std::string& value) {
  return value.empty() ? "" : text("{}: {}\n", label, value);
}

std::string last_line(const LastMove& last) {
  return text("last move: {} from {} to {}, {}{}\n", last.id, last.source, last.target, last.outcome,
              last.pause_ms ? text(", with a pause of {} ms", *last.pause_ms) : "") +
         labelled("reason", last.reason) + labelled("lost", last.from_eviction ? "" : join(last.lost)) +
         labelled("warning", last.warning) + labelled("upgrade", last.upgrade) + describe(last.stubs);
}

std::string stub_line(const Stub& stub) {
  return text("stub on {}: {} answers {} ({})", stub.box, stubbed_step(stub), stub.answer, stub.effect);
}

// Leaves out the hooks of a group whose role has the same failing stub, which would otherwise get a line
// each.
std::vector<std::string> stub_lines(const std::vector<Stub>& stubs) {
  std::vector<std::string> lines;
  for (const Stub& stub : stubs) {
    const auto is_its_role = [&](const Stub& other) {
      return other.box == stub.box && other.answer == stub.answer && stub.hook.starts_with(other.hook + ".");
    };
    if (stub.answer == Outcome::ok || std::ranges::none_of(stubs, is_its_role))
      lines.push_back(stub_line(stub));
  }
  return lines;
}

std::string left_lines(const std::vector<LeftBehind>& left) {
  std::string lines;
  for (const LeftBehind& each : left)
    lines += text("stays on {}: {} ({})\n", each.box, each.path, each.reason);
  return lines;
}

std::string tables_of(const View& view) {
  TableRows items{{"ITEM", "OWNER", "STATUS", "CHECKS THAT"}};
  for (const ItemView& item : view.items) {
    items.push_back(
        {item.id, item.owner, std::string(name_of(item.status)), std::string(purpose_of(item.id))});
    if (!item.detail.empty()) items.push_back({"", "", "", text("({})", item.detail)});
  }
  TableRows reports{{"ROLE", "BOX", "PHASE", ""}};
  for (const ReportView& report : view.reports) {
    reports.push_back(
        {std::string(name_of(report.role)), report.box.str(),
         text("{}{}{}", report.phase, report.stubbed ? " (stubbed)" : "", report.fresh ? "" : " (stale)"),
         report.reason});
  }
  return "\n" + table(items) + (view.reports.empty() ? "" : "\n" + table(reports));
}

// Returns a sentence for each item that has failed, or that a reason names.
std::string failed_item_lines(const View& view, const std::string& reasons) {
  std::string lines;
  for (const ItemView& item : view.items) {
    const bool is_named = find_item(item.id) != nullptr && end_of_item_name(reasons, item.id).has_value();
    if (is_named) lines += text("`{}` is the check that {}.\n", item.id, purpose_of(item.id));
    if (!is_named && item.status == ItemStatus::failed) lines += describe(item) + "\n";
  }
  return lines;
}

std::string failure_lines(const View& view) {
  std::string lines;
  for (const ReportView& report : view.reports) {
    if (view.failed && report.phase == Phase::failed && !view.waiting.ends_with(report.reason))
      lines += text("failed on {}: {}\n", report.box, report.reason);
  }
  return lines;
}

// One sample gives only the average rate, which a burst at the start distorts for a while.
std::string progress_line(const Progress& progress) {
  constexpr int64_t settled_after_ms = 10'000;
  const int64_t rate =
      progress.elapsed_ms >= settled_after_ms ? progress.bytes * 1000 / progress.elapsed_ms : 0;
  return progress.total > 0 ? text("{} {}\n", progress.box, describe(progress, rate)) : "";
}

std::string status_lines(const View& view, const std::string& waiting) {
  std::string lines = headline(view) + "\n";
  lines += labelled("reason", view.reason) + labelled("lost", view.from_eviction ? "" : join(view.lost)) +
           labelled("upgrade", view.upgrade);
  if (waiting.find(view.problem) == std::string::npos) lines += labelled("problem", view.problem);
  if (view.last_exit_at)
    lines += text("restarts: {}; last exit at {}: {}\n", view.restarts, *view.last_exit_at, view.last_exit);
  lines += labelled("stuck", view.stuck.value_or(""));
  if (!view.next.empty() && view.mode != Mode::live)
    lines += text("next: rehome move {} {}\n", view.next, view.host);
  lines += labelled("waiting", waiting) + failure_lines(view);
  if (view.progress) lines += progress_line(*view.progress);
  if (!view.id && view.last) lines += last_line(*view.last);
  return lines + describe(view.stubs) + left_lines(view.left);
}

// Completes "NAME ...".
std::string whereabouts(const View& view) {
  switch (view.serving) {
    case Serving::running:
      return text("runs on {}", view.holder);
    case Serving::starting:
      return text("is starting on {}", view.holder);
    case Serving::asleep:
      return text("is asleep on {}", view.holder);
    case Serving::evicted:
      return text("is asleep on {}, with its data evicted to the store", view.holder);
    case Serving::stopped:
      return text("is stopped, on {}", view.holder);
    case Serving::unhealthy:
      return text("is on {}, but is not healthy ({})", view.holder, view.problem);
    case Serving::unknown:
      break;
  }
  return text("is on {}, which does not say whether it runs", view.holder);
}

// The labelled lines of a summary. A label with several values is written once.
class SummaryRows {
 public:
  void add(const std::string& label, const std::string& value) {
    if (value.empty()) return;
    rows_.push_back({"", std::exchange(label_, label) == label ? "" : label + ":", value});
  }
  std::string str() const { return table(rows_); }

 private:
  TableRows rows_;
  std::string label_;
};

bool has_lost(const LastMove& last, const BoxName& box) { return std::ranges::count(last.lost, box) > 0; }

void add_what_stayed(const LastMove& last, SummaryRows& rows) {
  const std::string label = "Stayed behind";
  if (last.from_eviction) return rows.add(label, "the evicted copy, in the store; `rehome prune` lists it");
  rows.add(label, has_lost(last, last.source)
                      ? text("whatever only {} has; it parks that if it returns", last.source)
                      : text("the old copy of the data, parked on {}", last.source));
  for (const LeftBehind& each : last.left)
    rows.add(label, text("{} on {} ({})", each.path, each.box, each.reason));
}

void add_next_steps(const View& view, const LastMove& last, SummaryRows& rows) {
  if (view.serving == Serving::unhealthy)
    rows.add("Next", text("`rehome instance show {}` says why it is not healthy", view.host));
  if (view.serving == Serving::stopped)
    rows.add("Next", text("`rehome instance start {}` starts it", view.host));
  rows.add("Next", text("point DNS or your proxy at {}, if it does not follow by itself", last.target));
  if (!has_lost(last, last.source))
    rows.add("Next",
             text("`rehome prune {}` on {} lists the old copy, for deleting", view.host, last.source));
}

std::string summary_of_ended(const View& view, const LastMove& last, const std::string& name,
                             const MoveWording& wording) {
  const bool is_done = last.outcome == MoveOutcome::done;
  SummaryRows rows;
  rows.add("Reason", last.reason);
  if (last.pause_ms) rows.add("Pause", format_pause(*last.pause_ms));
  rows.add("Build", last.upgrade);
  if (!last.from_eviction) rows.add("Declared lost", join(last.lost));
  rows.add("Warning", last.warning);
  if (is_done) add_what_stayed(last, rows);
  if (is_done && !wording.has_own_advice) add_next_steps(view, last, rows);
  if (!is_done && !wording.has_own_advice && !has_lost(last, last.source))
    rows.add("Next", text("`rehome move run {} --to {} --dry-run` shows whether it could move now", view.host,
                          last.target));
  const std::string heading = is_done ? text("The move is done: {} {}.\n", name, whereabouts(view))
                                      : text("The move to {} was {}: {} {}.\n", last.target,
                                             last.outcome == MoveOutcome::aborted ? "aborted" : "rolled back",
                                             name, whereabouts(view));
  return heading + rows.str() + failed_item_lines(view, last.reason) + describe(last.stubs);
}

std::string summary_of_unfinished(const View& view, const std::string& name) {
  const bool is_held_up = view.failed || view.stuck;
  const std::string cause = view.stuck.value_or(view.failed ? view.waiting : "");
  SummaryRows rows;
  rows.add("Going back", view.reason);
  rows.add(is_held_up ? "Cause" : "Waiting", is_held_up ? cause : cause_of_wait(view));
  const std::string failures = failure_lines(view);
  return text("The move to {} {}: {} {}.\n", view.target.value(), is_held_up ? "is held up" : "has not ended",
              name, whereabouts(view)) +
         rows.str() + failures +
         failed_item_lines(view, join(std::array{view.reason, cause, failures}, "\n")) + describe(view.stubs);
}

}  // namespace

std::string describe(const std::vector<Stub>& stubs) {
  std::string lines;
  for (const std::string& line : stub_lines(stubs)) lines += line + "\n";
  return lines;
}

void say_stubs(const std::vector<Stub>& stubs) {
  for (const std::string& line : stub_lines(stubs)) Cli::say(line);
}

std::string describe(const View& view) {
  const std::string lines = status_lines(view, view.waiting);
  return lines + (view.id ? tables_of(view) : failed_item_lines(view, lines));
}

std::string describe_briefly(const View& view) {
  const std::string lines = status_lines(view, view.failed ? view.waiting : cause_of_wait(view));
  return lines + failed_item_lines(view, lines);
}

std::string summarize(const View& view, const std::optional<MoveId>& followed, const MoveWording& wording) {
  const std::string name = wording.name.empty() ? view.host.str() : wording.name;
  if (view.last && view.last->id == followed) return summary_of_ended(view, *view.last, name, wording);
  if (wording.is_verbose) return describe(view);
  return view.id && view.id == followed ? summary_of_unfinished(view, name) : describe_briefly(view);
}

std::string describe(const ItemView& item) {
  return text("{} (that {}): {}{}", item.id, purpose_of(item.id), item.status,
              item.detail.empty() ? "" : "; " + item.detail);
}

std::string describe(const Progress& progress, int64_t bytes_per_second) {
  std::string line =
      text("{} {} of {}", progress.activity, format_bytes(progress.bytes), format_bytes(progress.total));
  if (bytes_per_second <= 0 || progress.bytes >= progress.total) return line;
  const std::chrono::seconds left((progress.total - progress.bytes + bytes_per_second - 1) /
                                  bytes_per_second);
  return text("{}, {}/s, {} left", line, format_bytes(bytes_per_second), format_duration(left));
}

std::string cause_of_wait(const View& view) {
  if (view.waiting.ends_with("wait for it")) return "";
  for (const ItemView& item : view.items) {
    if (const std::optional<size_t> end = end_of_item_name(view.waiting, item.id))
      return view.waiting.substr(*end);
  }
  return view.waiting;
}

std::string stuck_advice(const View& view) {
  return text(
      "The move is stuck, and all data is kept. The app {}. Mend the cause and run `rehome move resolve {} "
      "--retry`; "
      "the runbook has the other ways out.",
      view.state == State::open ? "serves on the target" : "is down", view.host);
}

std::string describe(const Plan& plan) {
  std::string lines = plan.ok ? text("{} can move from {} to {}: about {}{}\n", plan.host, *plan.source,
                                     *plan.target, format_bytes(plan.bytes),
                                     plan.boxes.empty() ? "" : "; it would be stopped on " + join(plan.boxes))
                              : text("{} cannot move:\n", plan.host);
  for (const Refusal& blocker : plan.blockers) lines += text("  {} [{}]\n", blocker.error, blocker.code);
  for (const std::string& note : plan.notes) lines += text("  note: {}\n", note);
  return lines + describe(plan.stubs) + left_lines(plan.left);
}

std::string format_pause(int64_t milliseconds) {
  if (milliseconds < 1000) return text("{} ms", milliseconds);
  return text("{}.{} s", milliseconds / 1000, milliseconds % 1000 / 100);
}

}  // namespace rehome
