// Delivers pages. The agent's workers raise alerts here, the Outbox (core/notify) stores and schedules them,
// and this class calls the pagers. Each pager gets a thread of its own, so that none waits for another, for
// the store or for a move, and no move waits for a pager.
#pragma once

#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"
#include "core/notify/outbox.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Any thread may use it. Delivery runs from construction to destruction.
class Paging {
 public:
  explicit Paging(const CurrentWiring& current_wiring);
  Paging(const Paging&) = delete;
  Paging& operator=(const Paging&) = delete;
  ~Paging();

  // These four never fail, and wait for nothing but the disk. Outbox has the details of the first three.
  // Fires the alert unless it has fired before, or resolves it if it is marked as ended.
  void raise(const InstanceAlert& alert);
  // For a cause that only this box sees. It fires unless an incident of the rule is open for the host.
  void raise_local(const InstanceAlert& alert);
  // Sends only the resolution, of an incident that another box raised and cannot resolve.
  void raise_resolved(const InstanceAlert& alert);
  // For an alert in a role's answer. A cause that returns within one move pages once more, and its incident
  // then stays open until the move ends.
  void raise_for_role(const InstanceAlert& alert);

  // Whether the outbox has any page about the host.
  bool has_any_for(const HostName& host) const { return outbox_.has_any_for(host); }
  // Returns the hosts that have an open incident of the rule.
  std::set<HostName> hosts_with_open(std::string_view rule) const;
  // Returns the number of pages that some pager has yet to accept.
  int64_t pending() const;

  // Calls the watch role with `records`, raises its alerts, and then sweeps the outbox. Returns the role's
  // `holders_of_interest`, or nothing if the call failed. Only one thread at a time may call it.
  std::optional<std::vector<BoxName>> run_watch_role(Task& task, std::vector<Record> records);

  // Cancels any call to a pager that the reload has changed or unwired, and retries the waiting pages now.
  void on_reload();

 private:
  struct Sender;

  void dispatch(const std::stop_token& stop);
  Duration start_senders(const std::shared_ptr<Wiring>& wiring, Task& task,
                         std::map<std::string, Sender>& senders);
  void send_all_due(const std::string& pager, const std::stop_token& stop);

  const CurrentWiring& wiring_;
  Disk disk_;
  Outbox outbox_;
  std::atomic<bool> rewired_ = false;
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
