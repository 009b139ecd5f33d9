#include "core/tools/console/monitor.h"

namespace rehome::console {
namespace {

struct Healthiness {
  bool ok = false;
  std::vector<std::string> problems;
  REHOME_FIELDS(ok, problems)
};

}  // namespace

std::optional<Reply> monitor_reply(const RequestHead& head, const Monitor& monitor) {
  if (!head.only_reads()) return std::nullopt;
  const std::string_view path = head.path();
  if (path == "/metrics")
    return Reply{.body = Value::string(monitor.metrics()),
                 .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  if (path != "/healthz") return std::nullopt;
  const std::vector<std::string> problems = monitor.problems();
  return Reply{problems.empty() ? 200 : 503, encode(Healthiness{problems.empty(), problems})};
}

}  // namespace rehome::console
