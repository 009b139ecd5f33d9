// What all of one agent's work shares.
#pragma once

#include "core/agent/app_monitor.h"
#include "core/agent/courier.h"
#include "core/agent/heartbeat.h"
#include "core/agent/paging.h"
#include "core/agent/progress_board.h"
#include "core/agent/throttle.h"
#include "core/agent/vitals.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

struct Station {
  Station(Switchboard& agent_switchboard, const DiskId& id)
      : switchboard(agent_switchboard),
        box(switchboard.current()->config().box),
        disk(box.data_dir),
        disk_id(id),
        progress(switchboard),
        heartbeat(switchboard, id),
        courier(switchboard),
        paging(switchboard),
        throttle(switchboard),
        vitals(box.name),
        monitor(switchboard, heartbeat, paging) {}

  Switchboard& switchboard;
  const BoxInfo box;  // No reload changes it. The rest of the config is each task's own.
  Disk disk;
  DiskId disk_id;
  std::atomic<int64_t> rewirings = 0;
  ProgressBoard progress;
  Heartbeat heartbeat;
  Courier courier;
  Paging paging;
  Throttle throttle;
  Vitals vitals;
  AppMonitor monitor;
};

}  // namespace rehome
