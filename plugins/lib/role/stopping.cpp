#include "plugins/lib/role/stopping.h"

namespace rehome {

bool explain_stop(const StopEvidence& evidence, const BoxName& box, RoleAnswer& answer) {
  const Status stopped = require_stop(evidence);
  const std::string reason = stopped ? "" : stopped.error().reason;
  answer.alerts.push_back({.rule = "stray-process",
                           .subject = text("on box {}, {}", box, reason),
                           .ended = evidence.strays.empty() && evidence.open_files.empty()});
  if (!stopped) answer.findings.value().reason = reason;
  return stopped.has_value();
}

}  // namespace rehome
