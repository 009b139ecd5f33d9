// What all of one agent's work shares.
#pragma once

#include "core/agent/agent_status.h"
#include "core/agent/app_monitor.h"
#include "core/agent/event_dispatcher.h"
#include "core/agent/heartbeat.h"
#include "core/agent/paging.h"
#include "core/agent/progress_publisher.h"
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
        heartbeat(wiring, id),
        events(wiring),
        paging(wiring),
        throttle(wiring),
        vitals(box.name),
        monitor(wiring, heartbeat, paging) {}

  CurrentWiring& wiring;
  const BoxInfo box;  // No reload changes it. The rest of the config is each task's own.
  Disk disk;
  DiskId disk_id;
  std::atomic<int64_t> reloads = 0;
  ProgressPublisher progress;
  Heartbeat heartbeat;
  EventDispatcher events;
  Paging paging;
  Throttle throttle;
  AgentStatus vitals;
  AppMonitor monitor;
};

}  // namespace rehome
