// Serves the `progress` hook: adds up what plugins say, and publishes it a few times a second.
#pragma once

#include "core/agent/switchboard.h"
#include "sdk/model/hooks/seams.h"
#include "sdk/model/report.h"

namespace rehome {

class ProgressBoard {
 public:
  explicit ProgressBoard(const Switchboard& switchboard);

  // Steps for a host count between these two.
  void open(const Record& record);
  void close(const HostName& host);

 private:
  struct Line {
    std::string operation;
    Progress progress;
    Time began;
    Deadline quiet;
  };
  void hear(const ProgressStep& step);

  const Switchboard& switchboard_;
  std::mutex mutex_;
  std::map<HostName, Line> lines_;
};

}  // namespace rehome
