#include "plugins/landing/site.h"

namespace rehome::landing {

Parking parking_for(Call& call, const ItemRequest& request) {
  return {call, Disk(call.box().data_dir), request.instance,
          text("{}-found", request.record.move.value().id)};
}

Result<Row> row_of(Call& call, const HostName& host) {
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {host})).row;
  if (!row) return waiting(Code::not_found, "the registry has no row for {}", host);
  return *row;
}

}  // namespace rehome::landing
