#include "core/agent/app_health.h"

#include <algorithm>

namespace rehome {
namespace {

// An app is crashing once it has exited this often within this time.
constexpr size_t exits_when_crashing = 3;
constexpr Duration crashing_window = 15min;

}  // namespace

void AppHealth::configure(const Instance& instance) {
  settings_ = instance.app.health;
  log_ = instance.app.runtime.empty() ? (instance.run_dir / "app.log").native() : "its service's log";
}

void AppHealth::note_running(int64_t pid, Time now) {
  if (is_running_ && pid != 0 && pid_ != 0 && pid != pid_) note_exit("", now);
  pid_ = pid;
  if (std::exchange(is_running_, true)) return;
  if (std::exchange(has_exited_, false)) ++history_.restarts;
  ++epoch_;
  run_ = {};
  is_judged_ = false;
  rechecks_.reset();
  next_check_ = {};
}

void AppHealth::note_exit(const std::string& how, Time now) {
  if (!is_running_) return;
  history_.last_exit = how.empty() ? "unknown cause" : how;
  history_.last_exit_at = now;
  if (!healthy_since_) failure_ = text("the app has exited ({}); see {}", history_.last_exit, log_);
  note_stopped();
  has_exited_ = true;

  recent_exits_.emplace_back();
  if (recent_exits_.size() > exits_when_crashing) recent_exits_.pop_front();
  const Duration span = recent_exits_.front().elapsed();
  const bool is_crash_loop = recent_exits_.size() == exits_when_crashing && span < crashing_window;
  // `span` covers two runs, so a single run that lasts as long shows that the crash loop has ended.
  uptime_to_recover_ = is_crash_loop ? span + settings_.soak + 1ms : 0ms;
}

void AppHealth::note_stopped() {
  if (!std::exchange(is_running_, false)) return;
  ++epoch_;
  healthy_since_.reset();
  failing_for_.reset();
}

void AppHealth::note_start() {
  if (stayed_up_.passed()) restarts_.reset();
  next_start_ = Deadline(restarts_.next());
  stayed_up_ = Deadline(1min);
}

void AppHealth::note_check(const Status& result, Time now) {
  is_judged_ = true;
  if (result) {
    if (!healthy_since_) healthy_for_ = {};
    healthy_since_ = healthy_since_.value_or(now);
    failure_.clear();
    failing_for_.reset();
    rechecks_.reset();
    next_check_ = Deadline(settings_.interval);
    return;
  }
  // A single failure after a healthy start is not reported, since a busy app may be slow to answer once.
  if (failing_for_ || !healthy_since_) failure_ = result.error().reason;
  if (!failing_for_) failing_for_.emplace();
  is_unresponsive_ = result.error().outcome == Outcome::wait && result.error().code != Code::not_found;
  next_check_ = Deadline(std::min(settings_.interval, rechecks_.next()));
}

bool AppHealth::is_crashing() const {
  return uptime_to_recover_ > 0ms && (!is_running_ || run_.elapsed() < uptime_to_recover_);
}

bool AppHealth::is_soaking() const {
  if (!is_running_ || !is_judged_ || is_crashing()) return true;
  return healthy_since_ && healthy_for_.elapsed() < settings_.soak;
}

bool AppHealth::needs_restart() const {
  return settings_.restart && failing_for_ && is_unresponsive_ && !failure_.empty() &&
         failing_for_->elapsed() >= settings_.grace;
}

std::string AppHealth::problem() const {
  return is_crashing() ? text("the app keeps exiting ({}); see {}", history_.last_exit, log_) : failure_;
}

}  // namespace rehome
