// The objects that all of an agent's workers share. The Agent owns them, and they outlive every turn. Any
// thread may use them.
#pragma once

#include "core/agent/app_monitor.h"
#include "core/agent/event_dispatcher.h"
#include "core/agent/heartbeat.h"
#include "core/agent/notices.h"
#include "core/agent/paging.h"
#include "core/agent/progress_publisher.h"
#include "core/agent/record_view.h"
#include "core/agent/sleepers.h"
#include "core/agent/store_interceptors.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

struct AgentServices {
  AgentServices(CurrentWiring& current_wiring, const DiskId& id)
      : wiring(current_wiring),
        box(wiring.current()->config().box),
        disk(box.data_dir),
        disk_id(id),
        progress(wiring),
        heartbeat(wiring, id, sleepers),
        events(wiring),
        notices(wiring),
        paging(wiring),
        throttle(wiring),
        routes(wiring, records, sleepers),
        monitor(wiring, heartbeat, paging, routes) {}

  CurrentWiring& wiring;
  // As it was when the agent started. A reload can change only `reserve_bytes`. Take that, and the rest of
  // the config, from the task's wiring.
  const BoxInfo box;
  Disk disk;
  DiskId disk_id;
  std::atomic<int64_t> reloads = 0;  // How many reloads have been applied.
  Waker main_loop;
  RecordView records;
  Sleepers sleepers{main_loop};
  ProgressPublisher progress;
  Heartbeat heartbeat;
  EventDispatcher events;
  Notices notices;
  Paging paging;
  Throttle throttle;
  RouteFeed routes;
  AppMonitor monitor;
};

}  // namespace rehome
