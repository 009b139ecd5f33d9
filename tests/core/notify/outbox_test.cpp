#include "core/notify/outbox.h"
#include "core/notify/firing.h"

#include <latch>
#include <thread>

#include "core/protocol/records.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

constexpr const char* pager = "a stub";

class OutboxTest : public ::testing::Test {
 protected:
  // The page's key, or empty when none is due.
  std::string deliver(const Result<PageReceipt>& answer = PageReceipt(), Duration later = 0ms) {
    const Time now = Time::now() + later;
    const std::optional<Outbox::Attempt> attempt = outbox->begin_attempt(task, pager, now);
    if (attempt) outbox->end_attempt(task, *attempt, answer, now);
    return attempt ? attempt->page.key : "";
  }
  void restart() {
    outbox.emplace(disk.page_outbox());
    outbox->flush(task);
  }
  InstanceAlert alert(const char* rule, PageLevel level = PageLevel::incident) const {
    return {host, "mv_1", {rule, "something", level}};
  }
  void store_record(const std::optional<MoveId>& move) {
    const BoxName name = box.config().box.name;
    const Region region = box.config().box.region;
    Record record{host, "", must(AppName::parse("app")), Incarnation::random(), region, name};
    if (move) {
      record.move =
          Move{*move, Mode::live, State::preparing, region, region, name, name, {name}, {LaneId::random()}};
      record.move->sealer = name;
    }
    must(put_object(task, keys::record(host), record));
    must(read_record(task, host));
  }
  size_t files_after_sweep(bool may_recur = false) {
    sweep_outbox(task, *outbox, disk, [&](const Firing&) { return may_recur; });
    return must(OutboxFiles(disk.page_outbox()).list()).size();
  }

  TestBox box{"log_level: error\nhooks: {page: {stub: ok}}"};
  Task& task = dynamic_cast<Task&>(box.context());
  HostName host = must(HostName::parse("shop.example"));
  Disk disk{box.config().box.data_dir};
  std::optional<Outbox> outbox{disk.page_outbox()};
};

TEST_F(OutboxTest, FiresARuleOnceFromManyThreadsAndAcrossRestarts) {
  constexpr int threads = 16;
  std::atomic<int> fired = 0;
  for (int run = 0; run < 3; ++run) {
    std::latch together(threads);
    std::vector<std::jthread> raisers;
    raisers.reserve(threads);
    for (int i = 0; i < threads; ++i) {
      raisers.emplace_back([&] {
        together.arrive_and_wait();
        for (int again = 0; again < 20; ++again) fired += outbox->raise(task, alert("stuck")) ? 1 : 0;
      });
    }
    raisers.clear();
    EXPECT_EQ(deliver(), run == 0 ? "shop.example/mv_1/stuck" : "");
    outbox.emplace(disk.page_outbox());
  }
  EXPECT_EQ(fired, 1);
}

TEST_F(OutboxTest, LeavesAnUnreadableFileAloneAndPagesOnceFromMemory) {
  const Path file = disk.page_outbox() / "shop.example/mv_1.stuck.json";
  for (const char* content : {"", "{", R"({"format": 99})"}) {
    must(write_durably(file, content));
    restart();
    store_record(std::nullopt);
    EXPECT_TRUE(outbox->raise(task, alert("stuck")));
    EXPECT_FALSE(outbox->raise(task, alert("stuck")));
    EXPECT_EQ(files_after_sweep(), 1);
    EXPECT_EQ(must(read_file(file)), content);
  }
  must(remove_durably(file));
  EXPECT_TRUE(outbox->flush(task));
  EXPECT_TRUE(must(is_present(file)));
}

TEST(PageText, LeavesOutEveryAbsolutePathAndNothingElse) {
  EXPECT_EQ(without_paths("cannot rename /a/b to /c/d.db: it is busy"),
            "cannot rename [path] to [path]: it is busy");
  EXPECT_EQ(without_paths("the copy, in /srv/my shop (old)/data, differs"), "the copy, in [path], differs");
  EXPECT_EQ(without_paths("the store file:///srv/rehome is gone ('/x')"),
            "the store [path] is gone ('[path]')");
  EXPECT_EQ(without_paths("/"), "[path]");
  EXPECT_EQ(without_paths("records/shop.json is unreadable"), "records/shop.json is unreadable");
}

TEST_F(OutboxTest, NeverReplacesAnUnreadableFileThatTheDiskHidWhenItsRuleFired) {
  const Path folder = disk.page_outbox() / "shop.example";
  must(write_durably(folder, "in the way"));
  EXPECT_TRUE(outbox->raise(task, alert("stuck")));
  must(remove_durably(folder));
  must(write_durably(folder / "mv_1.stuck.json", "{"));
  EXPECT_FALSE(outbox->flush(task));
  EXPECT_EQ(deliver(), "shop.example/mv_1/stuck");
  EXPECT_EQ(must(read_file(folder / "mv_1.stuck.json")), "{");
}

TEST_F(OutboxTest, OpensAFileOfTheFirstFormat) {
  must(write_durably(disk.page_outbox() / "shop.example/mv_1.stuck.2.json", R"({"format": 1, "page": {
    "level": "incident", "subject": "s", "body": "b", "host": "shop.example", "move": "mv_1", "box": "one",
    "rule": "stuck", "time": "2026-01-01T00:00:00Z", "key": "k", "firing": true}, "occasion": 2,
    "resolved_at": "2026-01-01T00:05:00Z", "deliveries": [{"pager": "a stub", "firing": false, "tries": 3,
    "tried_at": "2026-01-01T00:08:00Z", "next_attempt": "2026-01-01T00:12:00Z", "held_until": null,
    "receipt": null, "reason": "down"}]})"));
  restart();
  const std::optional<Outbox::Attempt> attempt = outbox->begin_attempt(task, pager, Time::now());
  EXPECT_FALSE(attempt.value().page.firing);
  EXPECT_EQ(outbox->firings().at(0).deliveries.at(0).tries, 4);
}

TEST_F(OutboxTest, HoldsAllOfAPagersPagesForThePauseThatItAskedAcrossARestart) {
  outbox->raise(task, alert("first"));
  deliver(Failure(Error{.outcome = Outcome::wait, .retry_after_ms = Duration(1h).count()}));
  outbox->raise(task, alert("second"));
  restart();
  outbox->hurry(task, Time::now());
  EXPECT_EQ(deliver(PageReceipt(), 59min), "");
  EXPECT_NE(deliver(PageReceipt(), 61min), "");
  EXPECT_NE(deliver(PageReceipt(), 61min), "");
}

TEST_F(OutboxTest, SendsAnIncidentBeforeAnOlderWarning) {
  outbox->raise(task, alert("a-warning", PageLevel::warning));
  outbox->raise(task, alert("an-incident"));
  EXPECT_EQ(deliver(), "shop.example/mv_1/an-incident");
}

TEST_F(OutboxTest, DoesNotTakeARepeatsAnswerForTheResolvedPages) {
  outbox->raise(task, alert("stuck"));
  deliver(PageReceipt{.repeat_after = 1min});
  const Time later = Time::now() + 2min;
  const std::optional<Outbox::Attempt> repeat = outbox->begin_attempt(task, pager, later);
  outbox->raise(task, {host, "mv_1", {.rule = "stuck", .ended = true}});
  outbox->end_attempt(task, repeat.value(), PageReceipt(), later);
  EXPECT_FALSE(outbox->begin_attempt(task, pager, later).value().page.firing);
}

TEST_F(OutboxTest, PagesAnewWhileTheLastIncidentsResolutionIsStillOwed) {
  EXPECT_TRUE(outbox->raise_local(task, alert("start-check")));
  EXPECT_FALSE(outbox->raise_local(task, alert("start-check")));
  outbox->raise(task, {host, "", {.rule = "start-check", .ended = true}});
  EXPECT_TRUE(outbox->raise_local(task, alert("start-check")));
  EXPECT_FALSE(outbox->raise_local(task, alert("start-check")));
}

TEST_F(OutboxTest, KeepsADeliveredFileUntilTheRecordLacksItsMoveAndTheJournalIsGone) {
  const Path journal = disk.journal(host, "mv_1", "source");
  outbox->raise(task, alert("reverted", PageLevel::warning));
  store_record(std::nullopt);
  EXPECT_EQ(files_after_sweep(), 1) << "undelivered";
  deliver();
  EXPECT_EQ(files_after_sweep(true), 1) << "still raised";
  store_record(must(MoveId::parse("mv_1")));
  EXPECT_EQ(files_after_sweep(), 1) << "in flight";
  must(put_bytes(task, keys::record(host), "{"));
  EXPECT_EQ(files_after_sweep(), 1) << "unreadable";
  store_record(MoveId::random());
  must(write_durably(journal, "{}"));
  EXPECT_EQ(files_after_sweep(), 1) << "journalled";
  must(remove_durably(journal));
  EXPECT_EQ(files_after_sweep(), 0);
  EXPECT_TRUE(must(list_directory(disk.page_outbox())).empty());
}

TEST_F(OutboxTest, TakesTheLongestHostName) {
  host = must(HostName::parse(text("{0}.{0}.{0}.{1}", std::string(63, 'a'), std::string(38, 'b'))));
  outbox->raise(task, alert("release-overdue"));
  EXPECT_TRUE(outbox->flush(task));
}

}  // namespace
}  // namespace rehome::testing
