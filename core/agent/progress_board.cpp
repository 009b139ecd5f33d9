#include "core/agent/progress_board.h"

#include "core/host/store_deadline.h"
#include "core/protocol/evidence.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

constexpr Duration publishing_interval = 300ms;
constexpr Duration pulse_interval = 800ms;

}  // namespace

ProgressBoard::ProgressBoard(const Switchboard& switchboard) : switchboard_(switchboard) {
  switchboard.current()->serve(hooks::progress, [this](const Value& args) {
    if (const Result<ProgressStep> step = decode<ProgressStep>(args)) hear(*step);
  });
}

void ProgressBoard::open(const Record& record, StoreDeadline* stores) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[record.host];
  const Deadline next_pulse = entry.line.stores != nullptr ? entry.line.next_pulse : Deadline(pulse_interval);
  entry.line = {.operation = operation_of(record),
                .progress = {switchboard_.current()->config().box.name, record.state()},
                .stores = stores,
                .data_store = record.move ? record.move->lane.store.url : "",
                .next_pulse = next_pulse};
  if (stores != nullptr) start_publisher(record.host, entry);
}

void ProgressBoard::close(const HostName& host) {
  std::unique_lock lock(mutex_);
  const auto closed = entries_.extract(host);
  lock.unlock();
}

void ProgressBoard::hear(const ProgressStep& step) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(step.host);
  if (found == entries_.end()) return;
  Line& line = found->second.line;
  if (!step.activity.empty()) {
    line.progress = {line.progress.box, line.progress.state, step.activity, 0, step.total};
    line.began = Time::now();
  }
  line.progress.bytes = std::min(line.progress.bytes + step.advanced, line.progress.total);
  line.progress.elapsed_ms = (Time::now() - line.began).count();
  line.has_changed = !line.progress.activity.empty();
  if (line.has_changed) start_publisher(step.host, found->second);
}

void ProgressBoard::start_publisher(const HostName& host, Entry& entry) {
  if (entry.publisher.joinable()) return;
  entry.publisher = std::jthread([this, host](const std::stop_token& stop) {
    Waker never;
    for (never.sleep(stop, publishing_interval); !stop.stop_requested();
         never.sleep(stop, publishing_interval))
      publish(host, stop);
  });
}

void ProgressBoard::publish(const HostName& host, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(host);
  if (found == entries_.end()) return;
  Line& current = found->second.line;
  // A pause that is over at once has no write in its way.
  if (!(current.stores != nullptr ? current.next_pulse.passed() : current.has_changed)) return;
  current.has_changed = false;
  current.next_pulse = Deadline(pulse_interval);
  const Line line = current;
  lock.unlock();

  Pass pass(switchboard_, stop);
  Task& task = pass.task();
  task.bound_store_calls(line.stores);
  static_cast<void>(put_object(task, keys::progress(host, line.operation, line.progress.box), line.progress));
  // Only a store that a call is waiting for has a time left. That call has checked the URL's proof.
  if (line.stores != nullptr && !line.data_store.empty() && line.stores->left(line.data_store))
    static_cast<void>(get_bytes(task, {line.data_store, keys::serial}));
}

}  // namespace rehome
