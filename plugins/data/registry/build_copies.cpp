#include "plugins/data/registry/build_copies.h"

#include "sdk/internal/store/document.h"

namespace rehome::registry {

Result<MaybeBuildCopy> build_copy(const Connection& db, const HostRequest& request) {
  MaybeBuildCopy found;
  TRY(db.each("SELECT document FROM builds WHERE host = ?", {request.host.str()},
              [&](const Columns& columns) -> Status {
                found.copy = TRY(from_document<BuildCopy>(columns.bytes(0), db.path().native()));
                return {};
              }));
  return found;
}

Status set_build_copy(const Connection& db, const BuildCopy& copy) {
  const Row row = TRY(existing_row(db, copy.state.host));
  TRY(expect_incarnation(row, copy.state.incarnation));
  return db.run("INSERT OR REPLACE INTO builds VALUES (?, ?)", {row.host.str(), to_document(copy)});
}

}  // namespace rehome::registry
