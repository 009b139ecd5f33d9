#include "core/agent/progress_publisher.h"

#include "core/host/store_deadline.h"
#include "core/protocol/evidence.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

constexpr Duration publishing_interval = 300ms;
constexpr Duration pulse_interval = 800ms;

}  // namespace

ProgressPublisher::ProgressPublisher(const CurrentWiring& current_wiring) : wiring_(current_wiring) {
  current_wiring.current()->serve(hooks::progress, [this](const Value& args) {
    if (const Result<ProgressStep> step = decode<ProgressStep>(args)) add_step(*step);
  });
}

void ProgressPublisher::open(const Record& record, StoreDeadline* stores) {
  const Lock lock(mutex_);
  Entry& entry = entries_[record.host];
  const Deadline next_pulse =
      entry.snapshot.stores != nullptr ? entry.snapshot.next_pulse : Deadline(pulse_interval);
  entry.snapshot = {.operation = operation_of(record),
                    .progress = {wiring_.current()->config().box.name, record.state()},
                    .stores = stores,
                    .data_store = record.move ? record.move->lane.store.url : "",
                    .next_pulse = next_pulse};
  if (stores != nullptr) start_publisher(record.host, entry);
}

void ProgressPublisher::close(const HostName& host) {
  Lock lock(mutex_);
  const auto closed = entries_.extract(host);
  // The entry's destructor joins its thread, which may be waiting for the mutex.
  lock.unlock();
}

void ProgressPublisher::add_step(const ProgressStep& step) {
  const Lock lock(mutex_);
  const auto found = entries_.find(step.host);
  if (found == entries_.end()) return;
  Snapshot& snapshot = found->second.snapshot;
  if (!step.activity.empty()) {
    snapshot.progress = {snapshot.progress.box, snapshot.progress.state, step.activity, 0, step.total};
    snapshot.began = Time::now();
  }
  snapshot.progress.bytes = std::min(snapshot.progress.bytes + step.advanced, snapshot.progress.total);
  snapshot.progress.elapsed_ms = (Time::now() - snapshot.began).count();
  snapshot.has_changed = !snapshot.progress.activity.empty();
  if (snapshot.has_changed) start_publisher(step.host, found->second);
}

void ProgressPublisher::start_publisher(const HostName& host, Entry& entry) {
  if (entry.publisher.joinable()) return;
  entry.publisher = std::jthread([this, host](const std::stop_token& stop) {
    Waker never;
    for (never.sleep(stop, publishing_interval); !stop.stop_requested();
         never.sleep(stop, publishing_interval))
      publish(host, stop);
  });
}

void ProgressPublisher::publish(const HostName& host, const std::stop_token& stop) {
  Lock lock(mutex_);
  const auto found = entries_.find(host);
  if (found == entries_.end()) return;
  Snapshot& current = found->second.snapshot;
  // In a pause only the pulses are written, so a short pause has no write in its way.
  if (!(current.stores != nullptr ? current.next_pulse.passed() : current.has_changed)) return;
  current.has_changed = false;
  current.next_pulse = Deadline(pulse_interval);
  const Snapshot snapshot = current;
  lock.unlock();

  ScopedTask scoped(wiring_, stop);
  Task& task = scoped.task();
  task.bound_store_calls(snapshot.stores);
  static_cast<void>(
      put_object(task, keys::progress(host, snapshot.operation, snapshot.progress.box), snapshot.progress));
  // Also pings the data store if a call is waiting for it, which is when it has a time left. That call has
  // already verified the URL.
  if (snapshot.stores != nullptr && !snapshot.data_store.empty() &&
      snapshot.stores->left(snapshot.data_store))
    static_cast<void>(get_bytes(task, {snapshot.data_store, keys::serial}));
}

}  // namespace rehome
