// This box's fleet entry.
#pragma once

#include <atomic>
#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// Publishes the entry at every beat and soon after every change. Any thread may use it.
class Heartbeat {
 public:
  Heartbeat(const CurrentWiring& current_wiring, DiskId disk);

  void start();
  // Ends the beats, and says so in the entry.
  void sign_off();

  // With nothing: the host is not served here.
  void set_served(const HostName& host, const std::optional<ServedHost>& served);
  std::vector<ServedHost> served_hosts() const;
  void set_unguarded(std::vector<UnguardedService> services);
  // For the next beat.
  void set_pending_pages(int64_t count) { pending_pages_ = count; }
  // Says that rows, wiring or free space may have changed.
  void mark_stale();

  // Writes the entry now, unless the store has the present one. Code::forbidden when the box's name
  // belongs to another disk, or a store fails the probe that comes before the first entry.
  Status flush(Duration timeout = Task::no_deadline, const std::stop_token& stop = {});
  // Whether the store has accepted that the box's name is this disk's, and whether it has refused to.
  bool has_joined() const { return joined_; }
  bool was_displaced() const { return displaced_; }
  // Whether the last write of the entry succeeded.
  bool is_published() const { return published_; }
  // How long the control store makes a second write of one key wait, as its probe found.
  Duration write_interval() const { return write_interval_; }

 private:
  void refresh_capacity(Task& task);
  FleetEntry entry(Task& task);
  Status check_is_own(const BoxName& box, const std::string& stored);
  void beat(const std::stop_token& stop);

  const CurrentWiring& wiring_;
  DiskId disk_;
  mutable std::mutex mutex_;
  std::map<HostName, ServedHost> served_;
  std::vector<UnguardedService> unguarded_;
  std::mutex publishing_;
  bool vetted_ = false;
  Digest written_;  // Of the entry as this agent last sent it, which need not be parsed to be known.
  std::map<AppName, std::vector<HostName>> filled_by_;
  Deadline next_capacity_refresh_;
  int64_t capacity_wiring_ = 0;  // Which wiring.
  std::atomic<bool> rows_changed_ = true;
  std::atomic<bool> stale_ = true;
  std::atomic<bool> joined_ = false;
  std::atomic<bool> published_ = false;
  std::atomic<int64_t> pending_pages_ = 0;
  std::atomic<Duration> write_interval_ = 0ms;
  std::atomic<bool> displaced_ = false;
  std::atomic<bool> signed_off_ = false;
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
