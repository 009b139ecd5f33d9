#include "plugins/roles/landing/site.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/launch_texts.h"

namespace rehome::landing {

Parking parking_for(Call& call, const ItemRequest& request) {
  return {call, Disk(call.box().data_dir), request.instance,
          text("{}-found", request.record.move.value().id)};
}

Status require_no_old_path(const Instance& instance, const Variables& variables, const Path& source_dir) {
  if (source_dir.empty() || is_within(instance.dir, behind_symlinks(source_dir))) return {};
  const std::string origin =
      origin_naming(launch_texts(instance.app, variables), source_dir, instance.app.outside);
  if (origin.empty()) return {};
  return failure(
      Code::conflict,
      "{} names the source's directory, {}, and here the data is in {}; use a relative path or {{dir}}, "
      "or give the app the same `dir` on both boxes",
      origin, source_dir, instance.dir);
}

Status call_before_start(Call& call, const Record& record, const Instance& instance, const Path& source_dir) {
  if (!call.is_wired(hooks::before_start)) return {};
  TRY(call.call(hooks::before_start, moment_of(record, instance, call.box().name)));
  return require_no_old_path(instance, TRY(call.call(hooks::runtime_environment, {instance})).variables,
                             source_dir);
}

Result<Row> row_of(Call& call, const HostName& host) {
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {host})).row;
  if (!row) return waiting(Code::not_found, "the registry has no row for {}", host);
  return *row;
}

}  // namespace rehome::landing
