// The queries behind the registry's hooks, one function for each. sdk/cpp/hooks/registry.h has their
// contracts. plugin.cpp runs each function in a transaction, which it rolls back if the function fails.
#pragma once

#include "plugins/data/registry/ports.h"
#include "plugins/data/registry/sql.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome::registry {

// Rows and their holds.
Result<MaybeRow> find_row(const Connection& db, const HostRequest& request);
Result<Rows> all_rows(const Connection& db, const RowQuery& query);
Result<Row> ensure_row(const Connection& db, const EnsureRowRequest& request, PortChooser& ports);
Status hold_row(const Connection& db, const HoldRequest& request);
Status hand_over_hold(const Connection& db, const HandOverRequest& request);
Status release_hold(const Connection& db, const HoldRequest& request);
Status delete_if_held(const Connection& db, const HoldRequest& request);
Status set_next_due(const Connection& db, const NextDueRequest& request);
Status set_replication(const Connection& db, const ReplicationRequest& request);

// A row's copy of its build state.
Result<MaybeBuildCopy> build_copy(const Connection& db, const HostRequest& request);
Status set_build_copy(const Connection& db, const BuildCopy& copy);

// For the queries of timers.h. The first three fail if there is no row, or if it has another hold.
Result<Row> existing_row(const Connection& db, const HostName& host);
Result<Row> row_with_hold(const Connection& db, const HostName& host, const std::string& hold);
Result<Row> row_held_by(const Connection& db, const HostName& host, const std::string& operation);
// Writes nothing if the stored row is already equal to `row`.
Status save_row(const Connection& db, const Row& row);

}  // namespace rehome::registry
