#include "tests/sim/sleep_judge.h"

#include "sdk/internal/box/sleep_note.h"
#include "tests/sim/edge.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

// The agent and the edge count in whole milliseconds.
constexpr Micros rounding = 2ms;
// How long an agent may take to hear of a changed record, and to catch up after a fault.
constexpr Micros time_to_hear = 1s;
constexpr Micros time_to_catch_up = 15s;

// A wake waits a second for the host's lock, and the app may have woken and fallen asleep again by then.
constexpr Micros longest_queued_wake = 1500ms;

bool has_journal_of(Box& box, std::string_view hook) {
  const Inode* folder = box.peek("journals/" + host.str());
  return folder != nullptr && std::ranges::any_of(folder->now.entries, [&](const auto& entry) {
           return entry.first.find(hook) != std::string::npos;
         });
}

bool is_ordered(const Record& record, SleepOrder order) {
  return record.is_restarting() && record.restart->order == order;
}

}  // namespace

bool has_sleep_note(Box& box) { return box.peek("asleep/" + host.str()) != nullptr; }

Situation situation_on(Box& box) {
  const Inode* file = box.peek("asleep/" + host.str());
  if (file == nullptr) return box.is_waking ? Situation::waking : Situation::awake;
  const SleepNote note = from_document<SleepNote>(file->now.bytes, "the note").value_or(SleepNote());
  if (note.phase == SleepPhase::evicted && has_journal_of(box, "eviction.restore"))
    return Situation::restoring;
  if (note.phase == SleepPhase::evicted)
    return note.is_eviction_complete ? Situation::evicted : Situation::evicting;
  if (note.phase != SleepPhase::settled) return Situation::falling_asleep;
  return has_journal_of(box, "eviction.store") ? Situation::evicting : Situation::asleep;
}

void SleepJudge::count_race(std::string_view what) {
  Box* holder = world().find(world().judge.record().holder);
  if (world().has_edges && holder != nullptr) count("race", text("{} while {}", what, situation_on(*holder)));
}

void SleepJudge::see_request() {
  ++open_requests_;
  count_race("request");
  if (world().judge.record().move && is_asleep_) count("race", "request while a sleeping instance moves");
}

void SleepJudge::see_reply(Reply reply) {
  --open_requests_;
  tell("a request ends: {}", reply);
  count("reply", name_of(reply));
  if (reply != Reply::served && !has_seen_trouble_)
    world().judge.violation("a request fails with no fault to excuse it: {}", reply);
}

void SleepJudge::see_record(const Record& before, const Record& record) {
  if (is_ordered(record, SleepOrder::sleep)) is_ordered_to_sleep_ = true;
  if (is_ordered(record, SleepOrder::wake)) see_cause("an order");
  if (record.wish != Wish::running) {
    see_trouble();
    see_cause("a wish");
  }
  if (record.eviction && !before.eviction) count("sleep", "evicted");
  was_evicted_ = was_evicted_ || record.eviction;
  if (before.move && !record.move && is_asleep_)
    count("sleep",
          text("a sleeping instance's {} move is {}", before.move->mode, record.last.value().outcome));
  if (!record.move) return;
  // A standby copy may be older than the sleep.
  if (!record.move->lost.empty() && !record.move->from_eviction) see_cause("a lost box");
  if (record.move->mode == Mode::live) trial_boxes_.insert(world().find(record.move->target));
}

void SleepJudge::see_cause(std::string_view cause) {
  if (cause_.empty()) cause_ = cause;
}

void SleepJudge::see_wake_asked() {
  see_cause("a request");
  wake_asked_at_ = scheduler().now();
}

std::string SleepJudge::cause_of_start(const Box& box) const {
  if (!cause_.empty()) return cause_;
  if (scheduler().now() < std::max(wake_asked_at_, box.machine.frozen_until) + longest_queued_wake)
    return "a request that another wake has served";
  if (box.has_lacked_sleep) return "a config without sleep";
  if (is_ordered(world().judge.record(), SleepOrder::wake)) return "an order";
  return timer_ && (has_seen_wrong_clock_ || timer_->due <= Time::now()) ? "a timer" : "";
}

void SleepJudge::see_start(Box& box) {
  const Record& record = world().judge.record();
  last_start_ = scheduler().now();
  has_started_in_move_ = record.move.has_value();
  is_ordered_to_sleep_ = is_ordered(record, SleepOrder::sleep);
  if (!is_asleep_) return;
  if (const std::string cause = cause_of_start(box); !cause.empty()) {
    count("sleep", "woken by " + cause);
    if (cause == "a timer" && was_evicted_) count("sleep", "restored for a timer");
    is_asleep_ = false;
  } else if (trial_boxes_.contains(&box)) {
    count("sleep", "tried on a move's target");
  } else {
    world().judge.violation("the sleeping app starts on {} though nothing needs it", box.name());
  }
}

void SleepJudge::see_stop_for_sleep(Box& box) {
  Judge& judge = world().judge;
  tell("the app falls asleep on {}", box.name());
  count("sleep", is_ordered_to_sleep_ ? "stopped by order" : "stopped when idle");
  is_asleep_ = true;
  was_evicted_ = false;
  if (!judge.record().move) trial_boxes_.clear();
  if (box.edge && box.edge->in_flight > 0)
    judge.violation("the app is put to sleep with a request in flight");
  if (is_ordered_to_sleep_) return;
  const auto is_recent = [](Micros at) {
    return scheduler().now() + rounding < at + world().sleep_config.after;
  };
  if (is_recent(box.last_used)) judge.violation("the app is put to sleep too soon after a request");
  // One that slept before its move sleeps again at once.
  if (!has_started_in_move_ && is_recent(std::max(last_start_, last_firing_)))
    judge.violation("the app is put to sleep too soon after its start or a timer");
}

void SleepJudge::see_timer(Time due) {
  last_firing_ = scheduler().now();
  if (timer_) timer_->due = due + timer_->every;
}

void SleepJudge::see_setting(int64_t number) {
  setting_ = number;
  setting_changed_at_ = scheduler().now();
}

// Without the store, a box starts the app with the settings that it has.
void SleepJudge::see_setting_at_start(const Box& box, int64_t number) {
  const Micros faults_end = std::max(box.own_faults_end, box.store_faults_end);
  const Micros owed_from = std::max(setting_changed_at_ + time_to_hear, faults_end + time_to_catch_up);
  if (setting_ == 0 || has_started_in_move_ || scheduler().now() < owed_from) return;
  count("sleep", "started with a changed setting");
  if (number < setting_) world().judge.violation("the app starts on {} with an outdated setting", box.name());
}

}  // namespace rehome::sim
