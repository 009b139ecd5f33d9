#include "sdk/cpp/hooks/registry.h"

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/syscall.h>

#include <future>

#include "core/host/wiring.h"
#include "tests/kit/test_box.h"
#include "tests/plugins/processes.h"
#include "tests/plugins/sqlite_faults.h"

namespace {

// Of an empty file, which the journal is at the end of a commit.
std::atomic<int> last_syncs = 0;
std::atomic<int> last_sync_error = 0;

}  // namespace

extern "C" [[gnu::visibility("default")]] int fsync(int fd) {
  struct stat status {};
  if (::fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0) {
    errno = last_sync_error;
    if (errno != 0) return -1;
    ++last_syncs;
  }
  return static_cast<int>(::syscall(SYS_fsync, fd));
}

extern "C" [[gnu::visibility("default")]] int fdatasync(int fildes) { return fsync(fildes); }

namespace rehome::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

HostName host(std::string_view name) { return must(HostName::parse(name)); }

Timer timer(std::string_view name, int64_t due) {
  return {must(TimerName::parse(name)), 1min, "/tick", Time{due}};
}

class Registry : public ::testing::Test {
 protected:
  template <class Args, class Answer>
  Result<Answer> call(const Hook<Args, Answer>& hook, const std::type_identity_t<Args>& args) {
    return box.context().call(hook, args);
  }

  Result<Row> ensure(std::string_view name, PortRange ports = {}, const Path& dir = "",
                     const std::string& hold = "") {
    return call(hooks::registry_ensure_row, {host(name), app, life, ports, dir, hold});
  }

  Row row_of(const HostName& name) { return must(call(hooks::registry_row, {name})).row.value(); }
  std::vector<Timer> timers() { return must(call(hooks::registry_timers, {shop})).timers; }

  std::vector<std::string> due_at(int64_t now) {
    std::vector<std::string> hosts;
    for (const Row& row : must(call(hooks::registry_rows, {})).rows) {
      if (row.hold.empty() && row.next_due && row.next_due <= Time{now}) hosts.push_back(row.host.str());
    }
    return hosts;
  }

  // As another program would. The connection, and any lock that it takes, lasts as long as the result.
  std::shared_ptr<sqlite3> run_sql(const char* script) const {
    sqlite3* handle = nullptr;
    EXPECT_EQ(sqlite3_open(file.c_str(), &handle), SQLITE_OK);
    EXPECT_EQ(sqlite3_exec(handle, script, nullptr, nullptr, nullptr), SQLITE_OK);
    return {handle, sqlite3_close};
  }

  TestBox box;
  Path file = box.config().box.data_dir / "registry.db";
  HostName shop = host("shop");
  AppName app = must(AppName::parse("app"));
  Incarnation life = Incarnation::random();
};

TEST_F(Registry, UntilARowIsMadeThereAreNoRowsAndNoFiles) {
  EXPECT_FALSE(must(call(hooks::registry_row, {shop})).row);
  EXPECT_THAT(must(call(hooks::registry_rows, {})).rows, IsEmpty());
  EXPECT_THAT(due_at(1000), IsEmpty());
  EXPECT_EQ(error_in(call(hooks::registry_timers, {shop})).code, Code::not_found);
  EXPECT_EQ(error_in(call(hooks::registry_hold, {shop, "mv_1"})).code, Code::not_found);
  must(call(hooks::registry_delete_if_held, {shop, "mv_1"}));
  EXPECT_FALSE(must(is_present(file.parent_path())));
}

TEST_F(Registry, TheFileIsPrivateInAFolderThatAppsCanPass) {
  must(ensure("shop"));
  EXPECT_EQ(must(inspect(file))->st_mode & ALLPERMS, private_file);
  EXPECT_EQ(must(inspect(file.parent_path()))->st_mode & ALLPERMS, passable_directory);
}

TEST_F(Registry, AFileThatAKilledCreatorLeftEmptyHasNoRows) {
  must(write_durably(file, ""));
  EXPECT_THAT(must(call(hooks::registry_rows, {})).rows, IsEmpty());
  EXPECT_EQ(must(read_file(file)), "");
  must(ensure("shop"));
  EXPECT_EQ(row_of(shop).incarnation, life);
}

TEST_F(Registry, ANewerForeignOrDamagedFileIsRefusedAndLeftAlone) {
  must(ensure("shop"));
  const auto expect_refused = [&](const char* why) {
    const std::string before = must(read_file(file));
    for (const Error& error : {error_in(ensure("other")), error_in(call(hooks::registry_rows, {}))}) {
      EXPECT_EQ(error.code, Code::corrupt);
      EXPECT_THAT(error.reason, HasSubstr(why));
    }
    EXPECT_TRUE(must(read_file(file)) == before);
  };
  run_sql("PRAGMA user_version = 3");
  expect_refused("upgrade rehome");
  run_sql("PRAGMA user_version = 0; PRAGMA application_id = 0");
  expect_refused("not a rehome registry");
  must(write_durably(file, std::string(4096, 'x')));
  expect_refused("damaged");
}

TEST_F(Registry, AnIoErrorAtAnyReadIsNoDamageAndTheNextWriteWorks) {
  must(ensure("shop"));
  int errors = 0;
  for (int passing = 0, more = 1; more != 0; ++passing) {
    Wiring wiring(box.config());
    Task task(wiring);
    const auto write = [&] { return task.call(hooks::registry_put_timer, {shop, timer("tick", passing)}); };
    const SqliteFault fault(passing);
    const Result<Nothing> first = write();
    more = SqliteFault::has_struck() ? 1 : 0;
    if (first) continue;
    ++errors;
    EXPECT_EQ(first.error().code, Code::unavailable) << first.error().str();
    must(write());
  }
  EXPECT_GT(errors, 2);
}

TEST_F(Registry, ACommitWhoseLastSyncFailedIsNotShownUntilItIsSynced) {
  must(ensure("shop"));
  EXPECT_EQ(row_of(shop).hold, "");
  last_sync_error = EIO;
  EXPECT_EQ(error_in(call(hooks::registry_hold, {shop, "mv_1"})).outcome, Outcome::unknown);
  EXPECT_EQ(error_in(call(hooks::registry_row, {shop})).code, Code::unavailable);
  last_sync_error = 0;
  last_syncs = 0;
  EXPECT_EQ(row_of(shop).hold, "mv_1");
  EXPECT_EQ(last_syncs, 1);
}

TEST_F(Registry, ACommitThatAnotherProcessLeftUnsyncedIsSyncedOnceBeforeItIsShown) {
  must(ensure("shop"));
  EXPECT_EQ(row_of(shop).hold, "");
  run_sql("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = OFF; UPDATE instances SET hold = 'mv_1'");
  last_syncs = 0;
  for (int reads = 0; reads < 2; ++reads) {
    EXPECT_EQ(row_of(shop).hold, "mv_1");
    EXPECT_EQ(last_syncs, 1);
  }
}

TEST_F(Registry, ADiskThatHasGoneReadOnlyStillShowsItsRows) {
  must(ensure("shop"));
  last_sync_error = EROFS;
  const Result<MaybeRow> found = call(hooks::registry_row, {shop});
  last_sync_error = 0;
  EXPECT_TRUE(must(found).row);
}

TEST_F(Registry, ARemovedFileIsNotWrittenBehindTheOperatorsBack) {
  must(ensure("shop"));
  must(remove_durably(file.parent_path()));
  EXPECT_FALSE(must(call(hooks::registry_row, {shop})).row);
  must(ensure("shop"));
  EXPECT_TRUE(must(is_present(file)));
}

TEST_F(Registry, ARowKeepsAPortInTheRangeAndOtherwiseTakesTheLowestFree) {
  EXPECT_EQ(must(ensure("a", {101, 101})).port, 101);
  EXPECT_EQ(must(ensure("b", {100, 109})).port, 100);
  EXPECT_EQ(must(ensure("c", {100, 109})).port, 102);
  EXPECT_EQ(must(ensure("b", {90, 109})).port, 100);
  EXPECT_EQ(must(ensure("b")).port, 100);
  EXPECT_EQ(must(ensure("b", {101, 109})).port, 103);
  EXPECT_EQ(must(ensure("d")).port, 0);
  EXPECT_EQ(must(ensure("e")).port, 0);
  EXPECT_EQ(error_in(ensure("f", {9, 8})).code, Code::invalid);
}

TEST_F(Registry, APortThatWasGivenUpIsTakenLastAndTheOldestFirst) {
  const PortRange range{100, 103};
  for (const char* name : {"a", "b", "c"}) must(ensure(name, range, "", "mv_1"));
  must(call(hooks::registry_delete_if_held, {host("c"), "mv_1"}));
  EXPECT_EQ(must(ensure("a", {200, 200})).port, 200);
  EXPECT_EQ(must(ensure("d", range)).port, 103);
  EXPECT_EQ(must(ensure("e", range, "", "mv_2")).port, 102);
  must(call(hooks::registry_delete_if_held, {host("e"), "mv_2"}));
  EXPECT_EQ(must(ensure("f", range)).port, 100);
  EXPECT_EQ(must(ensure("g", range)).port, 102);
  EXPECT_EQ(error_in(ensure("h", range)).code, Code::conflict);
}

TEST_F(Registry, AConflictOverPortsOrDirectoriesNamesTheOtherHost) {
  must(ensure("first.example", {100, 100}, "/srv/shop"));
  for (const Error& error :
       {error_in(ensure("shop", {100, 100})), error_in(ensure("shop", {}, "/srv/shop/")),
        error_in(ensure("shop", {}, "/srv/shop/below")), error_in(ensure("shop", {}, "/srv/x/.."))}) {
    EXPECT_EQ(error.code, Code::conflict);
    EXPECT_THAT(error.reason, HasSubstr("first.example"));
  }
  EXPECT_FALSE(must(call(hooks::registry_row, {shop})).row);
  EXPECT_EQ(must(ensure("shop", {}, "/srv/shop2")).dir, "/srv/shop2");
}

TEST_F(Registry, ADirectoryOfAnyBytesIsKeptUntilAnotherIsGiven) {
  must(ensure("shop", {}, "/srv/\xff'"));
  must(ensure("shop"));
  EXPECT_EQ(row_of(shop).dir, "/srv/\xff'");
  must(ensure("shop", {}, "/srv/\xff'/new"));
  EXPECT_EQ(row_of(shop).dir, "/srv/\xff'/new");
}

TEST_F(Registry, AnotherIncarnationCannotTakeTheRow) {
  must(ensure("shop"));
  EXPECT_EQ(error_in(call(hooks::registry_ensure_row, {shop, app, Incarnation::random()})).code,
            Code::conflict);
}

TEST_F(Registry, WhatChangesNothingWritesNothing) {
  must(ensure("shop", {100, 109}, "/srv/shop", "mv_1"));
  const std::string before = must(read_file(file));
  must(ensure("shop", {100, 109}, "/srv/shop", "mv_1"));
  must(ensure("shop"));
  must(call(hooks::registry_hold, {shop, "mv_1"}));
  must(call(hooks::registry_set_next_due, {shop, "mv_1"}));
  EXPECT_TRUE(must(read_file(file)) == before);
}

TEST_F(Registry, AHoldKeepsEveryOtherOperationOut) {
  must(ensure("shop"));
  must(call(hooks::registry_put_timer, {shop, timer("tick", 5)}));
  EXPECT_EQ(must(ensure("shop", {}, "", "mv_1")).hold, "mv_1");
  const TimerName tick = timer("tick", 0).name;
  for (const Error& error : {
           error_in(ensure("shop", {}, "", "mv_2")),
           error_in(call(hooks::registry_hold, {shop, "mv_2"})),
           error_in(call(hooks::registry_release_hold, {shop, "mv_2"})),
           error_in(call(hooks::registry_delete_if_held, {shop, "mv_2"})),
           error_in(call(hooks::registry_load_timers, {shop, "mv_2"})),
           error_in(call(hooks::registry_set_next_due, {shop, "mv_2"})),
           error_in(call(hooks::registry_set_replication, {shop, ""})),
           error_in(call(hooks::registry_put_timer, {shop, timer("new", 1)})),
           error_in(call(hooks::registry_remove_timer, {shop, tick})),
           error_in(call(hooks::registry_reschedule_timer, {shop, tick, Time{5}, Time{6}})),
       }) {
    EXPECT_EQ(error.code, Code::conflict);
    EXPECT_THAT(error.reason, HasSubstr("mv_1"));
  }
  must(call(hooks::registry_release_hold, {shop, "mv_1"}));
  must(call(hooks::registry_release_hold, {shop, "mv_1"}));
  EXPECT_EQ(row_of(shop).hold, "");
}

TEST_F(Registry, AHoldIsHandedOverOnlyByItsOwnerAndTimersChangeOnlyUnderTheHoldThatStands) {
  must(ensure(shop.str(), {}, "", "mv_1"));
  must(call(hooks::registry_put_timer, {shop, timer("a", 5), "mv_1"}));
  EXPECT_EQ(error_in(call(hooks::registry_hand_over_hold, {shop, "mv_2", "rb_2"})).code, Code::conflict);
  for (int again = 0; again < 2; ++again) must(call(hooks::registry_hand_over_hold, {shop, "mv_1", "rb_1"}));
  EXPECT_EQ(row_of(shop).hold, "rb_1");
  EXPECT_EQ(error_in(call(hooks::registry_put_timer, {shop, timer("b", 5), "mv_1"})).code, Code::conflict);
  EXPECT_THAT(timers(), ElementsAre(timer("a", 5)));
}

TEST_F(Registry, OnlyItsHolderDeletesARowAndItsTimersGoWithIt) {
  must(ensure("shop"));
  must(call(hooks::registry_put_timer, {shop, timer("tick", 5)}));
  EXPECT_EQ(error_in(call(hooks::registry_delete_if_held, {shop, "mv_1"})).code, Code::conflict);
  EXPECT_EQ(error_in(call(hooks::registry_delete_if_held, {shop, ""})).code, Code::invalid);
  must(call(hooks::registry_hold, {shop, "mv_1"}));
  must(call(hooks::registry_delete_if_held, {shop, "mv_1"}));
  EXPECT_FALSE(must(call(hooks::registry_row, {shop})).row);
  must(ensure("shop"));
  EXPECT_THAT(timers(), IsEmpty());
}

TEST_F(Registry, ItHasTheNewerFormatExactlyWhileItHasACronTimer) {
  // The last byte of `user_version`, in SQLite's header.
  const auto format = [&] { return int{must(read_file(file)).at(63)}; };
  const Timer nightly{timer("a", 0).name, 0ms, "/tick", Time{5}, "0 2 * * *", "Europe/Berlin"};
  must(ensure("shop"));
  must(call(hooks::registry_put_timer, {shop, timer("b", 7)}));
  const std::vector<std::function<void()>> removals{
      [&] {
        must(call(hooks::registry_remove_timer, {shop, nightly.name}));
      },
      [&] {
        must(call(hooks::registry_put_timer, {shop, timer("a", 5)}));
      },
      [&] {
        must(call(hooks::registry_hold, {shop, "mv_1"}));
        must(call(hooks::registry_delete_if_held, {shop, "mv_1"}));
      }};
  for (const auto& remove : removals) {
    must(call(hooks::registry_put_timer, {shop, nightly}));
    EXPECT_THAT(timers(), ElementsAre(nightly, timer("b", 7)));
    EXPECT_EQ(format(), 2);
    remove();
    EXPECT_EQ(format(), 1);
  }
}

TEST_F(Registry, NextDueFollowsTheEarliestTimer) {
  must(ensure("shop"));
  must(call(hooks::registry_put_timer, {shop, timer("b", 10)}));
  must(call(hooks::registry_put_timer, {shop, timer("a", 20)}));
  EXPECT_THAT(timers(), ElementsAre(timer("a", 20), timer("b", 10)));
  EXPECT_EQ(row_of(shop).next_due, Time{10});

  const RescheduleRequest later{shop, timer("b", 0).name, Time{10}, Time{30}};
  must(call(hooks::registry_reschedule_timer, later));
  EXPECT_EQ(error_in(call(hooks::registry_reschedule_timer, later)).code, Code::conflict);
  EXPECT_EQ(row_of(shop).next_due, Time{20});

  must(call(hooks::registry_remove_timer, {shop, timer("a", 0).name}));
  EXPECT_EQ(row_of(shop).next_due, Time{30});
  must(call(hooks::registry_remove_timer, {shop, later.name}));
  EXPECT_EQ(row_of(shop).next_due, std::nullopt);
  EXPECT_EQ(error_in(call(hooks::registry_remove_timer, {shop, later.name})).code, Code::not_found);
}

TEST_F(Registry, AHolderLoadsTimersAllOrNoneAndTheyFallDueOnceReleased) {
  must(ensure("shop", {}, "", "mv_1"));
  must(call(hooks::registry_load_timers, {shop, "mv_1", {timer("old", 1)}}));
  must(call(hooks::registry_load_timers, {shop, "mv_1", {timer("a", 50)}}));
  EXPECT_FALSE(call(hooks::registry_load_timers, {shop, "mv_1", {timer("b", 1), {timer("c", 1).name, 0ms}}}));
  EXPECT_THAT(timers(), ElementsAre(timer("a", 50)));
  must(call(hooks::registry_set_next_due, {shop, "mv_1", Time{50}}));
  must(call(hooks::registry_set_replication, {shop, "mv_1", 5s}));
  EXPECT_EQ(row_of(shop).replication, 5s);

  must(ensure("idle"));
  EXPECT_THAT(due_at(50), IsEmpty());
  must(call(hooks::registry_release_hold, {shop, "mv_1"}));
  EXPECT_THAT(due_at(49), IsEmpty());
  EXPECT_THAT(due_at(50), ElementsAre("shop"));
}

TEST_F(Registry, ProcessesThatStartAtOnceGetDifferentPorts) {
  const auto create = [&](int index) { must(ensure(text("host-{:02}", index), {100, 115})); };
  ASSERT_EQ(finished_in_processes(16, create), 16);
  std::set<int64_t> ports;
  for (const Row& row : must(call(hooks::registry_rows, {})).rows) {
    EXPECT_EQ(row.host.str(), text("host-{:02}", ports.size()));
    ports.insert(row.port);
  }
  EXPECT_EQ(ports.size(), 16U);
}

TEST_F(Registry, ACallWaitsForAnotherWriterUnlessItIsCancelled) {
  must(ensure("shop"));
  std::shared_ptr<sqlite3> other = run_sql("BEGIN EXCLUSIVE");
  Wiring wiring(box.config());
  const std::stop_source stop;
  Task task(wiring, stop.get_token());
  auto cancelled = std::async(std::launch::async, [&] {
    return task.call(hooks::registry_hold, {shop, "mv_1"});
  });
  auto patient = std::async(std::launch::async, [&] { return call(hooks::registry_hold, {shop, "mv_2"}); });
  EXPECT_EQ(patient.wait_for(50ms), std::future_status::timeout);
  stop.request_stop();
  EXPECT_EQ(error_in(cancelled.get()).outcome, Outcome::wait);
  other.reset();
  must(patient.get());
  EXPECT_EQ(row_of(shop).hold, "mv_2");
}

}  // namespace
}  // namespace rehome::testing
