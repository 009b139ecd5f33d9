// Takes the outbox's pages to the pagers: each on a thread of its own, so that none waits for another, for
// the store or for a move, and no move waits for them.
#pragma once

#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"
#include "core/notify/outbox.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Any thread may use it.
class Paging {
 public:
  explicit Paging(const CurrentWiring& current_wiring);
  Paging(const Paging&) = delete;
  Paging& operator=(const Paging&) = delete;
  ~Paging();

  // As Outbox has them. They never fail, and wait for nothing but the disk.
  void raise(const InstanceAlert& alert);
  void raise_local(const InstanceAlert& alert);
  void raise_resolved(const InstanceAlert& alert);
  // A cause that comes back in one move pages once more, and then stays open until the move ends.
  void raise_for_role(const InstanceAlert& alert);
  bool has_any_for(const HostName& host) const { return outbox_.has_any_for(host); }
  std::set<HostName> hosts_with_open(std::string_view rule) const;
  // The pages that some pager has yet to take.
  int64_t pending() const;

  // Asks the watch role about `records`, and then sweeps the outbox. For one thread at a time. Gives the
  // role's `holders_of_interest`.
  std::optional<std::vector<BoxName>> run_watch_role(Task& task, std::vector<Record> records);

  // Gives up on a call to a pager that has been changed or unwired, and tries again now what is waiting.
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
