#include "core/tools/cli/progress_display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/tools/cli/cli.h"
#include "core/tools/cli/move_text.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

constexpr int64_t rate_warm_up_ms = 250;
constexpr int64_t rate_shortest_span_ms = 500;
constexpr int64_t rate_window_ms = 10'000;
constexpr Duration plain_line_interval = 2s;
constexpr Duration noticeable_wait = 2s;
constexpr std::string_view below_stage = "      ";

struct Stage {
  std::vector<State> states;
  std::string title;
};

// Returns the stages of the move in flight, when it goes forward.
std::vector<Stage> stages_of(const View& view) {
  using enum State;
  const BoxName& source = view.source.value();
  const BoxName& target = view.target.value();
  if (view.copied_at) {
    return {{{landing, landed},
             text("Restoring the {} copy on {}, and verifying it", view.from_eviction ? "evicted" : "standby",
                  target)},
            {{open, finishing},
             view.from_eviction ? text("Leaving it asleep on {}, where the app is not tried", target)
                                : text("Starting the app on {}", target)}};
  }
  if (view.mode == Mode::live) {
    return {{{preparing}, text("Copying the data to {} while the app serves", target)},
            {{stopping, sealing, sealed, landing, landed}, "Pausing the app, and switching over"},
            {{probing}, text("Checking that the app stays healthy on {}", target)},
            {{open, finishing}, text("Cleaning up on {}", source)}};
  }
  return {{{stopping}, text("Stopping the app on {}", source)},
          {{sealing, sealed}, "Sending the data"},
          {{landing, landed}, text("Receiving the data on {}, and verifying it", target)},
          {{open, finishing}, text("Starting the app on {}, and cleaning up on {}", target, source)}};
}

// Returns the columns that are left for a line below a stage.
size_t usable_width() {
  winsize size{};
  const size_t columns =
      ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 20 ? size.ws_col : 80;
  return columns - below_stage.size() - 1;
}

// The bar takes the room that the figures leave, so that the line does not wrap.
std::string with_bar(const Progress& progress, const std::string& figures, size_t width) {
  constexpr int64_t shortest = 5;
  constexpr int64_t longest = 20;
  const int64_t length = std::clamp(static_cast<int64_t>(width) - std::ssize(figures) - 3, shortest, longest);
  const int64_t filled = std::clamp<int64_t>(progress.bytes * length / progress.total, 0, length);
  return text("[{}{}] {}", std::string(static_cast<size_t>(filled), '#'),
              std::string(static_cast<size_t>(length - filled), '-'), figures);
}

}  // namespace

int64_t TransferRate::update(const Progress& progress) {
  if (!samples_.empty()) {
    const Progress& last = samples_.back();
    if (progress.box != last.box || progress.activity != last.activity || progress.total != last.total ||
        progress.bytes < last.bytes || progress.elapsed_ms < last.elapsed_ms)
      samples_.clear();
  }
  if (progress.bytes == 0 || progress.elapsed_ms < rate_warm_up_ms) return 0;
  if (samples_.empty() || progress.elapsed_ms > samples_.back().elapsed_ms) samples_.push_back(progress);
  while (samples_.size() > 2 && progress.elapsed_ms - samples_[1].elapsed_ms >= rate_window_ms)
    samples_.pop_front();
  const int64_t span = progress.elapsed_ms - samples_.front().elapsed_ms;
  return span < rate_shortest_span_ms ? 0 : (progress.bytes - samples_.front().bytes) * 1000 / span;
}

ProgressDisplay::ProgressDisplay(std::string name, bool is_verbose)
    : name_(std::move(name)),
      is_verbose_(is_verbose),
      on_terminal_(::isatty(STDERR_FILENO) == 1 && from_environment("TERM") != "dumb") {}

void ProgressDisplay::clear() {
  if (lines_drawn_ > 0) std::fputs(text("\x1b[{}A\x1b[J", std::exchange(lines_drawn_, 0)).c_str(), stderr);
}

void ProgressDisplay::say(const std::string& line) {
  if (!said_.insert(line).second) return;
  clear();
  Cli::say(line);
}

void ProgressDisplay::show(const View& view) {
  show_stages(view);
  if (is_verbose_) show_details(view);
  const std::string wait = lasting_wait(view);
  const bool has_work = view.progress && view.progress->total > 0;
  const std::string figures = has_work ? describe(*view.progress, rate_.update(*view.progress)) : "";
  if (!wait.empty()) say(text("{}waiting: {}", below_stage, wait));
  if (on_terminal_) {
    const size_t width = usable_width();
    draw(has_work ? with_bar(*view.progress, figures, width) : "", width);
  } else if (has_work && next_progress_line_.passed()) {
    say(text("{}{}", below_stage, figures));
    next_progress_line_ = Deadline(plain_line_interval);
  }
}

// A short stage can pass between two looks at the move. It still gets its line.
void ProgressDisplay::show_stages(const View& view) {
  size_t reached = stages_shown_;
  if (view.staging && !view.staging->ready)
    say(text("Copying {} ahead to {} while it serves", name_, view.staging->target));
  if (view.source && (!move_ || view.id == move_)) {
    const std::vector<Stage> stages = stages_of(view);
    const auto now = std::ranges::find_if(
        stages, [&](const Stage& stage) { return std::ranges::count(stage.states, view.state) > 0; });
    if (now != stages.end()) reached = static_cast<size_t>(now - stages.begin()) + 1;
    if (!move_) {
      move_ = view.id;
      for (const Stage& stage : stages) stages_.push_back(stage.title);
      stages_shown_ = std::max<size_t>(reached, 1) - 1;
      say(text("{} {} from {} to {}", view.copied_at && !view.from_eviction ? "Recovering" : "Moving", name_,
               *view.source, *view.target));
    }
    if (properties(view.state).goes_back()) say(text("Going back to {}", *view.source));
  } else if (view.last && view.last->id == move_ && view.last->outcome == MoveOutcome::done) {
    reached = stages_.size();
  }
  for (; stages_shown_ < reached; ++stages_shown_)
    say(text("[{}/{}] {}", stages_shown_ + 1, stages_.size(), stages_[stages_shown_]));
}

void ProgressDisplay::show_details(const View& view) {
  if (view.id) say(text("{}state {} of {} move {}", below_stage, view.state, *view.mode, *view.id));
  if (!view.reason.empty()) say(text("{}reason: {}", below_stage, view.reason));
  for (const ItemView& item : view.items) {
    if (item.status != ItemStatus::unchecked && (item.status != ItemStatus::waiting || !item.detail.empty()))
      say(text("{}{}", below_stage, describe(item)));
  }
}

std::string ProgressDisplay::lasting_wait(const View& view) {
  const std::string wait = view.failed || view.stuck ? "" : cause_of_wait(view);
  if (std::exchange(wait_, wait) != wait) waiting_since_ = {};
  return is_verbose_ || waiting_since_.elapsed() >= noticeable_wait ? wait : "";
}

// Wraps the line itself, because clear() must know exactly how many lines to erase.
void ProgressDisplay::draw(const std::string& line, size_t width) {
  const std::string safe = escape_controls(line);
  std::string block;
  size_t count = 0;
  for (std::string_view rest = safe; !rest.empty(); ++count) {
    const size_t space = rest.size() > width ? rest.rfind(' ', width - 1) : std::string_view::npos;
    const std::string_view piece = rest.substr(0, space != std::string_view::npos ? space + 1 : width);
    block += text("{}{}\n", below_stage, piece);
    rest.remove_prefix(piece.size());
  }
  clear();
  std::fputs(block.c_str(), stderr);
  lines_drawn_ = count;
}

}  // namespace rehome
