// Rows and their holds. Each function is one hook's work, inside a transaction.
#pragma once

#include "plugins/data/registry/sql.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome::registry {

Result<MaybeRow> find_row(const Connection& db, const HostRequest& request);
Result<Rows> all_rows(const Connection& db, const Nothing& request);
Result<Row> ensure_row(const Connection& db, const EnsureRowRequest& request);
Status hold_row(const Connection& db, const HoldRequest& request);
Status hand_over_hold(const Connection& db, const HandOverRequest& request);
Status release_hold(const Connection& db, const HoldRequest& request);
Status delete_if_held(const Connection& db, const HoldRequest& request);
Status set_next_due(const Connection& db, const NextDueRequest& request);
Status set_replication(const Connection& db, const ReplicationRequest& request);

// What the other hooks build on.
Status expect_incarnation(const Row& row, const Incarnation& incarnation);
Result<Row> existing_row(const Connection& db, const HostName& host);
Result<Row> row_with_hold(const Connection& db, const HostName& host, const std::string& hold);
Result<Row> row_held_by(const Connection& db, const HostName& host, const std::string& operation);
// Writes nothing if the row is already so.
Status save_row(const Connection& db, const Row& row);

}  // namespace rehome::registry
