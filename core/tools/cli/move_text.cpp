#include "core/tools/cli/move_text.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/host/arming.h"
#include "core/tools/cli/cli.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

std::string headline(const View& view) {
  if (view.id)
    return text("{}: {} ({} move {} from {} to {})", view.host, view.state, *view.mode, *view.id,
                *view.source, *view.target);
  std::string place = text("{}: on box {}, {}", view.host, view.holder, view.serving);
  if (!view.staging) return place;
  return text("{}; {} {}", place, view.staging->ready ? "staged on" : "staging to", view.staging->target);
}

// "ie-1 sending 512.0 MiB of 1.2 GiB, 210.3 MiB/s, 3s left"
std::string progress_line(const Progress& progress) {
  std::string line = text("{} {} {} of {}", progress.box, progress.activity, format_bytes(progress.bytes),
                          format_bytes(progress.total));
  const int64_t per_second = progress.bytes * 1000 / std::max<int64_t>(1, progress.elapsed_ms);
  if (per_second == 0) return line;
  const std::chrono::seconds left((progress.total - progress.bytes + per_second - 1) / per_second);
  return text("{}, {}/s, {} left", line, format_bytes(per_second), format_duration(left));
}

std::string labelled(std::string_view label, const std::string& value) {
  return value.empty() ? "" : text("{}: {}\n", label, value);
}

std::string last_line(const LastMove& last) {
  return text("last move: {} from {} to {}, {}{}\n", last.id, last.source, last.target, last.outcome,
              last.pause_ms ? text(", with a pause of {} ms", *last.pause_ms) : "") +
         labelled("reason", last.reason) + labelled("lost", join(last.lost)) +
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
  TableRows items{{"ITEM", "OWNER", "STATUS", ""}};
  for (const ItemView& item : view.items)
    items.push_back({item.id, item.owner, std::string(name_of(item.status)), item.detail});
  TableRows reports{{"ROLE", "BOX", "PHASE", ""}};
  for (const ReportView& report : view.reports) {
    reports.push_back(
        {std::string(name_of(report.role)), report.box.str(),
         text("{}{}{}", report.phase, report.stubbed ? " (stubbed)" : "", report.fresh ? "" : " (stale)"),
         report.reason});
  }
  return "\n" + table(items) + (view.reports.empty() ? "" : "\n" + table(reports));
}

std::string item_marks(const View& view, std::string_view owner) {
  std::string marks = text("{:<8}", owner);
  for (const ItemView& item : view.items) {
    constexpr std::array signs{"+", ".", "!", "~", "?"};
    if (item.owner == owner) marks += text(" {}{}", signs.at(static_cast<size_t>(item.status)), item.id);
  }
  return marks;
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
  std::string lines = headline(view) + "\n";
  lines +=
      labelled("reason", view.reason) + labelled("lost", join(view.lost)) + labelled("upgrade", view.upgrade);
  if (view.waiting.find(view.problem) == std::string::npos) lines += labelled("problem", view.problem);
  if (view.last_exit_at)
    lines += text("restarts: {}; last exit at {}: {}\n", view.restarts, *view.last_exit_at, view.last_exit);
  lines += labelled("stuck", view.stuck.value_or(""));
  if (!view.next.empty() && view.mode != Mode::live)
    lines += text("next: rehome move {} {}\n", view.next, view.host);
  lines += labelled("waiting", view.waiting);
  for (const ReportView& report : view.reports) {
    if (view.failed && report.phase == Phase::failed && !view.waiting.ends_with(report.reason)) {
      lines += text("failed on {}: {}\n", report.box, report.reason);
    }
  }
  if (view.progress) lines += progress_line(*view.progress) + "\n";
  if (!view.id && view.last) lines += last_line(*view.last);
  lines += describe(view.stubs) + left_lines(view.left);
  return view.id ? lines + tables_of(view) : lines;
}

std::string stuck_advice(const View& view) {
  return text(
      "The move is stuck, and all data is kept. The app {}. Mend the cause and run `rehome move resolve {} "
      "--retry`; "
      "the runbook has the other ways out.",
      view.state == State::open ? "serves on the target" : "is down", view.host);
}

std::string describe(const Plan& plan) {
  std::string lines =
      plan.ok ? text("{} can move from {} to {}: about {}; it would be stopped on {}\n", plan.host,
                     *plan.source, *plan.target, format_bytes(plan.bytes), join(plan.boxes))
              : text("{} cannot move:\n", plan.host);
  for (const Refusal& blocker : plan.blockers) lines += text("  {} [{}]\n", blocker.error, blocker.code);
  for (const std::string& note : plan.notes) lines += text("  note: {}\n", note);
  return lines + describe(plan.stubs) + left_lines(plan.left);
}

ProgressDisplay::ProgressDisplay() {
  const char* terminal = std::getenv("TERM");
  on_terminal_ =
      ::isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void ProgressDisplay::clear() {
  if (lines_drawn_ > 0) std::fputs(text("\x1b[{}A\x1b[J", std::exchange(lines_drawn_, 0)).c_str(), stderr);
}

void ProgressDisplay::say(const std::string& line) {
  if (!said_.insert(line).second) return;
  clear();
  Cli::say(line);
}

void ProgressDisplay::show(const View& view) {
  if (view.id || (view.staging && !view.staging->ready)) say(headline(view));
  if (!view.reason.empty()) say("  reason: " + view.reason);
  for (const ItemView& item : view.items) {
    const bool is_news =
        item.status != ItemStatus::unchecked && (item.status != ItemStatus::waiting || !item.detail.empty());
    const bool is_routine = item.status == ItemStatus::ok || item.status == ItemStatus::waiting;
    if (is_news && !(on_terminal_ && is_routine)) {
      say(text("  {}: {}{}", item.id, item.status, item.detail.empty() ? "" : " (" + item.detail + ")"));
    }
  }
  if (on_terminal_) return draw(view);
  if (!view.waiting.empty() && !view.waiting.ends_with("wait for it")) say("  waiting: " + view.waiting);
  if (view.progress && next_progress_line_.passed()) {
    say("  " + progress_line(*view.progress));
    next_progress_line_ = Deadline(2s);
  }
}

// Wraps long lines itself, because clear() must know exactly how many lines to erase.
void ProgressDisplay::draw(const View& view) {
  winsize size{};
  const size_t width =
      ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 20 ? size.ws_col - 3U : 77;
  std::vector<std::string> lines{view.progress ? progress_line(*view.progress) : view.waiting};
  if (view.id) lines.insert(lines.end(), {item_marks(view, "sealer"), item_marks(view, "landing")});
  std::string block;
  size_t count = 0;
  for (const std::string& line : lines) {
    const std::string safe = escape_controls(line);
    for (std::string_view rest = safe; !rest.empty(); ++count) {
      const size_t space = rest.size() > width ? rest.rfind(' ', width - 1) : std::string_view::npos;
      const std::string_view piece = rest.substr(0, space != std::string_view::npos ? space + 1 : width);
      block += text("  {}\n", piece);
      rest.remove_prefix(piece.size());
    }
  }
  clear();
  std::fputs(block.c_str(), stderr);
  lines_drawn_ = count;
}

}  // namespace rehome
