// What all of one agent's work shares.
#pragma once

#include "core/agent/courier.h"
#include "core/agent/heartbeat.h"
#include "core/agent/progress_board.h"
#include "sdk/model/disk.h"

namespace rehome {

struct Station {
  Station(Wiring& box_wiring, const DiskId& id)
      : wiring(box_wiring),
        config(wiring.config()),
        disk(config.box.data_dir),
        disk_id(id),
        progress(wiring),
        heartbeat(wiring, id),
        courier(wiring) {}

  Wiring& wiring;
  const Config& config;
  Disk disk;
  DiskId disk_id;
  ProgressBoard progress;
  Heartbeat heartbeat;
  Courier courier;
};

}  // namespace rehome
