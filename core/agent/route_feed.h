// Tells the box's router, through route.update, where each host is and whether it runs here. It has a thread
// of its own, so a slow router delays nothing else. It never reads the store.
#pragma once

#include <set>
#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/record_view.h"
#include "core/agent/sleepers.h"
#include "core/agent/waker.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/sleep.h"

namespace rehome {

// Any thread may use it, and only set_restarting() and doze() block.
class RouteFeed {
 public:
  RouteFeed(const CurrentWiring& current_wiring, const RecordView& records, Sleepers& sleepers);

  // Starts the thread, which begins with the hosts that this box has rows for.
  void start();

  // Says that the view has every record, so that a router may refuse all other hosts.
  void note_all_records();
  bool has_all_records();
  // Says that the host's record, its row or its sleep may have changed.
  void note_change(const HostName& host);
  void set_starting(const HostName& host, bool is_starting);
  // While this is set, the host's row counts as held. Setting it waits for an update that is under way,
  // which the router would otherwise take for the end of a pause.
  void set_restarting(const HostName& host, bool is_restarting);
  // Calls route.doze between two updates. If the router then holds the host's requests, the host is added to
  // the sleepers before the next.
  Result<DozeAnswer> doze(Task& task, const AppName& app, const DozeRequest& request);
  // Sends every host again.
  void resend();

 private:
  void run(const std::stop_token& stop);
  Status send_changed(Task& task, const std::set<HostName>& hosts);
  Status send_all(Task& task);
  Status send(Task& task, const std::vector<HostName>& hosts, const std::map<HostName, Row>& rows,
              RouteUpdate update) REQUIRES(sending_);
  std::optional<HostRoute> route_of(const HostName& host, const Row* row, const BoxName& box) const
      REQUIRES(mutex_);

  const CurrentWiring& wiring_;
  const RecordView& records_;
  Sleepers& sleepers_;
  Mutex sending_;  // Held while an update is made and sent. Taken before `mutex_`.
  Mutex mutex_;
  std::set<HostName> starting_ GUARDED_BY(mutex_);
  std::set<HostName> restarting_ GUARDED_BY(mutex_);
  std::set<HostName> changed_ GUARDED_BY(mutex_);
  bool has_all_records_ GUARDED_BY(mutex_) = false;
  bool must_send_all_ GUARDED_BY(mutex_) = true;
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
