#include "tests/sim/app.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <set>

#include "core/host/wiring.h"
#include "sdk/cpp/hooks/copies.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

// Every write is a row. Some also upload a file, overwrite one in place, or remove an earlier upload.
bool uploads(int64_t write) { return write % 6 == 0; }
bool overwrites(int64_t write) { return write % 6 == 2; }
constexpr int64_t upload_life = 10;
bool removes(int64_t write) { return write % 12 == upload_life; }

std::string content_of(int64_t write) {
  Dice own(static_cast<uint64_t>(write));
  return secret + own.bytes(own.below(3000));
}

class Ledger {
 public:
  Ledger(Box& box, Path dir) : box_(box), dir_(std::move(dir)), judge_(world().judge) {}

  Status check() { return check(judge_.acknowledged()); }
  Status check(const std::vector<int64_t>& acknowledged) {
    TRY(open());
    if (const std::string found = join(TRY(run("PRAGMA integrity_check"))); found != "ok")
      return failure(Code::corrupt, "its database is corrupt: {}", found);
    const std::set<std::string> found = TRY(rows());
    const int64_t newest = std::atoll(TRY(read_file(dir_ / "newest")).c_str());
    for (const int64_t write : acknowledged) {
      if (!found.contains(std::to_string(write)))
        return failure(Code::not_found, "the row of write {} is lost", write);
      if (overwrites(write) && newest < write)
        return failure(Code::not_found, "the overwrite {} is lost", write);
      TRY(check_files_of(write));
    }
    TRY(keep(dir_ / "newest"));
    return keep(dir_ / "app.db");
  }

  Result<std::set<std::string>> rows() {
    if (database_ == nullptr) TRY(open());
    return run("SELECT n FROM ledger");
  }

  Status serve() {
    TRY(check());
    box_.app_is_up = true;
    box_.is_waking = false;
    TRY(world().has_edges ? answer_requests() : write_by_itself());
    // Many apps leave their last commits in the WAL.
    if (dice().one_in(2)) sqlite3_close(database_);
    return {};
  }

 private:
  Status answer_requests() {
    while (!box_.app_is_told_to_stop) {
      if (box_.inbox.empty()) {
        scheduler().wait(&box_.inbox);
        continue;
      }
      const std::shared_ptr<AppRequest> request = box_.inbox.front();
      box_.inbox.pop_front();
      scheduler().sleep(request->work);
      TRY(write(judge_.begin_write()));
      request->is_answered = true;
      scheduler().wake(request.get());
    }
    return {};
  }

  Status write_by_itself() {
    while (!box_.app_is_told_to_stop) {
      for (uint64_t burst = 1 + dice().below(2); burst > 0 && !box_.app_is_told_to_stop; --burst) {
        if (world().is_read_only_on != &box_) TRY(write(judge_.begin_write()));
        scheduler().sleep(dice().between(100us, 20ms));
      }
      // The writes that matter most come just as a move takes a step.
      const Micros next =
          scheduler().now() + dice().between(world().write_interval / 4, world().write_interval * 4);
      if (!box_.app_is_told_to_stop) scheduler().wait(judge_.news(), next);
    }
    return {};
  }

  Path upload(int64_t write) const { return dir_ / "files" / std::to_string(write); }

  Result<std::set<std::string>> run(const std::string& sql) {
    std::set<std::string> values;
    const auto take = [](void* into, int /*count*/, char** columns, char** /*names*/) {
      static_cast<std::set<std::string>*>(into)->insert(columns[0]);
      return 0;
    };
    if (sqlite3_exec(database_, sql.c_str(), take, &values, nullptr) == SQLITE_OK) return values;
    return failure(Code::corrupt, "{}: {}", sql, sqlite3_errmsg(database_));
  }

  Status open() {
    const bool is_new = judge_.writes_begun() == 0;
    const int flags = SQLITE_OPEN_READWRITE | (is_new ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2((dir_ / "app.db").c_str(), &database_, flags, nullptr) != SQLITE_OK)
      return failure(Code::not_found, "its database is missing");
    sqlite3_busy_timeout(database_, 3'600'000);
    TRY(run("PRAGMA synchronous = EXTRA; PRAGMA wal_autocheckpoint = 12"));
    if (!is_new) return {};
    TRY(run("PRAGMA page_size = 1024; CREATE TABLE ledger(n INTEGER PRIMARY KEY, filler)"));
    TRY(make_directories(dir_ / "files"));
    return write_durably(dir_ / "newest", "0");
  }

  Status keep(const Path& path) {
    const std::optional<struct stat> found = TRY(inspect(path));
    if (!found) return failure(Code::not_found, "{} is missing", path);
    world().copy_judge.guard(box_.machine.disk.inode(found->st_ino));
    return {};
  }

  Status check_files_of(int64_t write) {
    if (removes(write) && TRY(is_present(upload(write - upload_life))))
      return failure(Code::corrupt, "the file that write {} removed is back", write);
    if (!uploads(write) || (removes(write + upload_life) && write + upload_life <= judge_.writes_begun()))
      return {};
    if (TRY(read_if_present(upload(write))) != content_of(write))
      return failure(Code::corrupt, "the file of write {} is missing or altered", write);
    return removes(write + upload_life) ? Status() : keep(upload(write));
  }

  Status change_files(int64_t write) {
    if (uploads(write)) TRY(write_durably(upload(write), content_of(write)));
    if (uploads(write) && !removes(write + upload_life)) TRY(keep(upload(write)));
    if (removes(write)) {
      ::unlink(upload(write - upload_life).c_str());
      TRY(sync_directory(dir_ / "files"));
    }
    if (!overwrites(write)) return {};
    const File file = TRY(File::open(dir_ / "newest", O_WRONLY));
    TRY(file.write_at(0, text("{:08}", write)));
    return file.sync();
  }

  Status write(int64_t write) {
    if (std::exchange(uses_wal_, world().uses_wal) != world().uses_wal)
      TRY(run(world().uses_wal ? "PRAGMA journal_mode = WAL" : "PRAGMA journal_mode = DELETE"));
    TRY(change_files(write));
    TRY(
        run(text("BEGIN IMMEDIATE; INSERT INTO ledger VALUES({0}, '{1}' || zeroblob(150));"
                 "UPDATE ledger SET filler = {0} WHERE n = {2}; COMMIT",
                 write, secret, dice().below(static_cast<uint64_t>(write)))));
    judge_.acknowledge(write, box_);
    return {};
  }

  Box& box_;
  Path dir_;
  Judge& judge_;
  sqlite3* database_ = nullptr;
  std::optional<bool> uses_wal_;
};

void find_copies(const Inode& folder, const Path& path, std::vector<Path>& copies) {
  if (folder.child("app.db") != nullptr) copies.push_back(path);
  for (const auto& [name, child] : folder.now.entries) find_copies(*child, path / name, copies);
}

// The app's copy is whole, and what was given up with the box is still in some copy on its disk.
Status inspect_disk(Box& box) {
  Judge& judge = world().judge;
  const Path data_dir = "/box/data";
  if (judge.record().holder.str() == box.name() && !judge.is_abandoned() && !judge.record().eviction)
    TRY(Ledger(box, data_dir / "instances" / host.str() / "data").check());
  const std::vector<int64_t> given_up = judge.given_up_with(box);
  if (given_up.empty()) return {};
  std::vector<Path> copies;
  find_copies(box.machine.disk.root(), "/", copies);
  std::set<std::string> rows;
  for (const Path& copy : copies) rows.merge(Ledger(box, copy).rows().value_or(std::set<std::string>()));
  for (const int64_t write : given_up) {
    if (!rows.contains(std::to_string(write)))
      return failure(Code::not_found, "write {}, which was given up with the box, is in no copy there",
                     write);
  }
  count("rare", "writes that were given up with a box are found on its disk");
  return {};
}

Status inspect_export(const Record& record, const std::vector<int64_t>& acknowledged) {
  Wiring wiring(TRY(load_own_config()));
  const Path dir = text("/box/export-{}", Scheduler::caller()->id);
  TRY(Task(wiring).call(hooks::export_copy, {host, record, dir}));
  return Ledger(*world().desk, dir).check(acknowledged);
}

}  // namespace

void inspect_stored_copy(const char* what) {
  Judge& judge = world().judge;
  const auto inspect = [what, &judge, record = judge.record(), acknowledged = judge.acknowledged()] {
    if (const Status whole = inspect_export(record, acknowledged); !whole)
      judge.violation("in {}, {}", what, whole.error());
    count("sleep", text("{} is inspected", what));
    world().store.snapshots.erase(Scheduler::caller());
  };
  world().store.snapshots[&scheduler().start_process(world().desk->machine, "inspector", inspect)] =
      world().store.objects;
}

void inspect_data(Box& box) {
  scheduler().wait(&scheduler().start_process(box.machine, "inspector", [&box] {
    if (const Status whole = inspect_disk(box); !whole)
      world().judge.violation("after a last power loss on {}, {}", box.name(), whole.error());
  }));
}

void start_app(Box& box, const Path& dir) {
  box.app_is_up = box.app_is_told_to_stop = false;
  box.inbox.clear();
  world().judge.see_start(box);
  world().sleep_judge.see_start(box);
  box.app = &scheduler().start_process(box.machine, "app", [&box, dir] {
    if (const Status served = Ledger(box, dir).serve(); !served)
      world().judge.violation("the app on {} finds that {}", box.name(), served.error());
  });
}

void stop_app(Box& box) {
  if (!box.runs_app()) return;
  Process& app = *box.app;
  box.app_is_told_to_stop = true;
  scheduler().wake(world().has_edges ? &box.inbox : world().judge.news());
  // As a supervisor does, this sees the stop through even if the agent dies.
  scheduler().after(dice().between(200us, 200ms), [&app] {
    if (app.is_alive) count("rare", "the app is killed as it stops");
    scheduler().kill(app);
  });
  scheduler().wait(&app);
}

}  // namespace rehome::sim
