#include "plugins/lib/role/route_checks.h"

namespace rehome {
namespace {

constexpr Duration route_check_lasts = 2s;

}  // namespace

Status RouteChecks::check(Call& call, const Record& record, const Instance& instance) {
  const Move& move = record.move.value();
  if (!move.lost.empty()) return {};
  const std::tuple path{record.app, move.source, move.target};
  if (const Lock lock(mutex_); move.shares_trial && !passed_[path].passed()) return {};
  Status checked = call.call_if_wired(hooks::route_check,
                                      {moment_of(record, instance, call.box().name), instance.app.ports});
  const Lock lock(mutex_);
  passed_[path] = checked ? Deadline(route_check_lasts) : Deadline();
  return checked;
}

}  // namespace rehome
