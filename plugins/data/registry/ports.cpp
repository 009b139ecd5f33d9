#include "plugins/data/registry/ports.h"

#include <set>

#include "sdk/internal/box/sleep_note.h"

namespace rehome::registry {
namespace {

constexpr int64_t highest_port = 65535;

// Returns the ports in the range that rows have given up, the earliest first. Some may be taken again.
Result<std::vector<int64_t>> freed_ports(const Connection& db, const PortRange& range) {
  std::vector<int64_t> ports;
  if (!TRY(db.number("SELECT 1 FROM sqlite_schema WHERE name = 'freed_ports'"))) return ports;
  TRY(db.each("SELECT port FROM freed_ports WHERE port BETWEEN ? AND ? ORDER BY turn",
              {range.first, range.last}, [&](const Columns& columns) -> Status {
                ports.push_back(columns.number(0).value_or(0));
                return {};
              }));
  return ports;
}

// A proxy or a client may still send an instance's requests to the port that it gave up. So a port that was
// never used comes first, and then the one that was given up longest ago.
Result<std::optional<int64_t>> free_port(const Connection& db, const PortRange& range) {
  std::set<int64_t> in_use;
  TRY(db.each("SELECT port FROM instances WHERE port > 0 AND port BETWEEN ? AND ?", {range.first, range.last},
              [&](const Columns& columns) -> Status {
                in_use.insert(columns.number(0).value_or(0));
                return {};
              }));
  const std::vector<int64_t> freed = TRY(freed_ports(db, range));
  const std::set<int64_t> used_before(freed.begin(), freed.end());
  for (int64_t port = range.first; port <= range.last; ++port) {
    if (!in_use.contains(port) && !used_before.contains(port)) return port;
  }
  for (const int64_t port : freed) {
    if (!in_use.contains(port)) return port;
  }
  return std::nullopt;
}

struct PortUser {
  HostName host;
  Incarnation incarnation;
  bool is_held = false;
};

Result<PortUser> user_of(const Connection& db, int64_t port) {
  PortUser user;
  TRY(db.each("SELECT host, incarnation, hold FROM instances WHERE port > 0 AND port = ?", {port},
              [&](const Columns& columns) -> Status {
                user.host = TRY(HostName::parse(columns.bytes(0)));
                user.incarnation = TRY(Incarnation::parse(columns.bytes(1)));
                user.is_held = !columns.bytes(2).empty();
                return {};
              }));
  return user;
}

}  // namespace

// The table is made on first use, and an older rehome ignores it. So it needs no new format.
Status note_freed_port(const Connection& db, int64_t port) {
  if (port == 0) return {};
  TRY(db.run_script(
      "CREATE TABLE IF NOT EXISTS freed_ports (port INTEGER PRIMARY KEY, turn INTEGER NOT NULL)"));
  return db.run("INSERT OR REPLACE INTO freed_ports SELECT ?, coalesce(max(turn), 0) + 1 FROM freed_ports",
                {port});
}

Result<bool> PortChooser::lock_if_asleep(const Connection& db, int64_t port) {
  const PortUser user = TRY(user_of(db, port));
  if (user.is_held || !TRY(is_present(sleep_note_file(disk_, user.host)))) return false;
  Result<FileLock> lock = disk_.try_lock_host(user.host);
  const std::optional<SleepNote> note =
      load_sleep_note(disk_, user.host, user.incarnation).value_or(std::nullopt);
  if (!lock || !note || note->phase == SleepPhase::drowsy) return false;
  sleepers_lock_.emplace(std::move(*lock));
  return true;
}

// Every port of the range has a row. The search begins at a place that depends on the host, so that it is
// short even if the first ports are all awake.
Result<std::optional<int64_t>> PortChooser::take_from_sleeper(const Connection& db, const Row& row,
                                                              const PortRange& range) {
  if (!TRY(is_present(sleep_notes(disk_)))) return std::nullopt;
  const int64_t size = range.last - range.first + 1;
  const auto start = static_cast<int64_t>(std::hash<std::string>()(text("{} {}", row.host, row.port)) % size);
  for (int64_t step = 0; step < size; ++step) {
    const int64_t port = range.first + (start + step) % size;
    if (port == row.port || !TRY(lock_if_asleep(db, port))) continue;
    TRY(db.run("UPDATE instances SET port = 0 WHERE port > 0 AND port = ?", {port}));
    return port;
  }
  return std::nullopt;
}

Result<int64_t> PortChooser::choose(const Connection& db, const Row& row, const EnsureRowRequest& request) {
  const PortRange& range = request.ports;
  if (range.first == 0 && range.last == 0) return row.port;
  if (range.first < 1 || range.last < range.first || range.last > highest_port) {
    return failure(Code::invalid, "{}-{} is not a range of ports", range.first, range.last);
  }
  const bool has_one = row.port >= range.first && row.port <= range.last;
  if (has_one && !request.needs_other_port) return row.port;
  const std::optional<int64_t> taken = TRY(db.number(
      "SELECT count(*) FROM instances WHERE port > 0 AND port BETWEEN ? AND ?", {range.first, range.last}));
  const bool is_full = taken > range.last - range.first;
  if (const auto port = TRY(is_full ? take_from_sleeper(db, row, range) : free_port(db, range))) return *port;
  if (has_one) return row.port;
  return failure(
      Code::conflict, "no port is free for {}: {} has {}{}; give the app {} a wider range of ports", row.host,
      TRY(user_of(db, range.first)).host, range.first,
      range.last > range.first ? text(", and others have the rest up to {}", range.last) : "", row.app);
}

}  // namespace rehome::registry
