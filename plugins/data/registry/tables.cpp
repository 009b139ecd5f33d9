#include "plugins/data/registry/tables.h"

#include <algorithm>

#include "plugins/data/registry/directories.h"
#include "plugins/data/registry/ports.h"
#include "plugins/data/registry/timers.h"
#include "sdk/internal/store/document.h"

namespace rehome::registry {
namespace {

Result<Row> row_in(const Columns& columns) {
  Row row{.port = columns.number(3).value_or(0), .dir = columns.bytes(4), .hold = columns.bytes(5)};
  row.host = TRY(HostName::parse(columns.bytes(0)));
  row.app = TRY(AppName::parse(columns.bytes(1)));
  row.incarnation = TRY(Incarnation::parse(columns.bytes(2)));
  if (const std::optional<int64_t> due = columns.number(6)) row.next_due = Time{*due};
  if (const std::optional<int64_t> interval = columns.number(7)) row.replication = Duration(*interval);
  return row;
}

Result<Rows> select_rows(const Connection& db, std::string_view clauses, Parameters parameters) {
  const std::string query = text(
      "SELECT host, app, incarnation, port, dir, hold, next_due, replication FROM instances {}", clauses);
  Rows found;
  TRY(db.each(query.c_str(), parameters, [&](const Columns& columns) -> Status {
    Result<Row> row = row_in(columns);
    if (!row) return unreadable(db.path().native(), row.error().reason);
    found.rows.push_back(std::move(*row));
    return {};
  }));
  return found;
}

Status expect_hold(const Row& row, const std::string& hold) {
  if (row.hold == hold) return {};
  if (row.hold.empty()) return failure(Code::conflict, "the row of {} is not held for {}", row.host, hold);
  return failure(Code::conflict, "the row of {} is held for {}, which has to end first", row.host, row.hold);
}

Status expect_named(const std::string& operation) {
  if (operation.empty()) return failure(Code::invalid, "a hold needs the name of an operation");
  return {};
}

Status expect_incarnation(const Row& row, const Incarnation& incarnation) {
  if (row.incarnation == incarnation) return {};
  return failure(Code::conflict, "the row of {} belongs to another instance of that name ({})", row.host,
                 row.incarnation);
}

}  // namespace

Result<Row> existing_row(const Connection& db, const HostName& host) {
  MaybeRow found = TRY(find_row(db, {host}));
  if (!found.row) return failure(Code::not_found, "this box has no row for {}", host);
  return std::move(*found.row);
}

Result<Row> row_with_hold(const Connection& db, const HostName& host, const std::string& hold) {
  Row row = TRY(existing_row(db, host));
  TRY(expect_hold(row, hold));
  return row;
}

Result<Row> row_held_by(const Connection& db, const HostName& host, const std::string& operation) {
  TRY(expect_named(operation));
  return row_with_hold(db, host, operation);
}

Status save_row(const Connection& db, const Row& row) {
  const MaybeRow present = TRY(find_row(db, {row.host}));
  if (encode(present.row) == encode(row)) return {};
  const auto due = row.next_due ? std::optional(row.next_due->unix_ms) : std::nullopt;
  const auto replication = row.replication ? std::optional(row.replication->count()) : std::nullopt;
  // An agent looks for sleeping instances' timers twice a second. An older rehome ignores the index.
  TRY(db.run("CREATE INDEX IF NOT EXISTS instances_by_due ON instances (next_due) WHERE next_due IS NOT NULL",
             {}));
  // Not INSERT OR REPLACE, which would settle a clash of ports by deleting the other row.
  return db.run(
      "INSERT INTO instances VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (host) DO UPDATE "
      "SET app = ?2, port = ?4, dir = ?5, hold = ?6, next_due = ?7, replication = ?8",
      {row.host.str(), row.app.str(), row.incarnation.str(), row.port, row.dir.native(), row.hold, due,
       replication});
}

Result<MaybeRow> find_row(const Connection& db, const HostRequest& request) {
  Rows found = TRY(select_rows(db, "WHERE host = ?", {request.host.str()}));
  if (found.rows.empty()) return MaybeRow();
  return MaybeRow{std::move(found.rows.front())};
}

Result<Rows> all_rows(const Connection& db, const RowQuery& query) {
  const int64_t limit = query.limit > 0 ? query.limit : -1;
  if (!query.dir.empty()) return select_rows(db, "WHERE dir = ?", {query.dir.native()});
  if (!query.due_by) return select_rows(db, "WHERE host > ? ORDER BY host LIMIT ?", {query.after, limit});
  // The + keeps SQLite from scanning all rows by their key.
  return select_rows(db, "WHERE next_due <= ? AND +host > ? ORDER BY +host LIMIT ?",
                     {query.due_by->unix_ms, query.after, limit});
}

Result<Row> ensure_row(const Connection& db, const EnsureRowRequest& request, PortChooser& ports) {
  const MaybeRow present = TRY(find_row(db, {request.host}));
  Row row = present.row.value_or(Row{.host = request.host, .incarnation = request.incarnation});
  TRY(expect_incarnation(row, request.incarnation));
  if (!request.hold.empty()) {
    if (!row.hold.empty()) TRY(expect_hold(row, request.hold));
    row.hold = request.hold;
  }
  row.app = request.app;
  row.port = TRY(ports.choose(db, row, request));
  if (present.row && present.row->port != row.port) TRY(note_freed_port(db, present.row->port));
  if (!request.dir.empty() && request.dir != row.dir) {
    TRY(expect_no_overlap(db, row.host, request.dir));
    row.dir = request.dir;
  }
  // Do not write an unchanged row, since restarting an app must work on a full disk.
  if (!present.row || encode(*present.row) != encode(row)) TRY(save_row(db, row));
  return row;
}

Status hold_row(const Connection& db, const HoldRequest& request) {
  TRY(expect_named(request.operation));
  Row row = TRY(existing_row(db, request.host));
  if (!row.hold.empty()) return expect_hold(row, request.operation);
  row.hold = request.operation;
  return save_row(db, row);
}

Status hand_over_hold(const Connection& db, const HandOverRequest& request) {
  TRY(expect_named(request.to));
  Row row = TRY(existing_row(db, request.host));
  if (!row.hold.empty() && row.hold != request.to) TRY(expect_hold(row, request.from));
  row.hold = request.to;
  return save_row(db, row);
}

Status release_hold(const Connection& db, const HoldRequest& request) {
  Row row = TRY(existing_row(db, request.host));
  if (row.hold.empty()) return {};
  TRY(expect_hold(row, request.operation));
  row.hold.clear();
  return save_row(db, row);
}

Status delete_if_held(const Connection& db, const HoldRequest& request) {
  const Result<Row> row = row_held_by(db, request.host, request.operation);
  if (failed_with(row, Code::not_found)) return {};
  TRY(note_freed_port(db, TRY(row).port));
  TRY(delete_timers(db, request.host));
  TRY(db.run("DELETE FROM builds WHERE host = ?", {request.host.str()}));
  return db.run("DELETE FROM instances WHERE host = ?", {request.host.str()});
}

Status set_next_due(const Connection& db, const NextDueRequest& request) {
  Row row = TRY(row_held_by(db, request.host, request.operation));
  row.next_due = request.next_due;
  return save_row(db, row);
}

Status set_replication(const Connection& db, const ReplicationRequest& request) {
  Row row = TRY(row_with_hold(db, request.host, request.operation));
  row.replication = request.replication;
  return save_row(db, row);
}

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
