// Rounds: what they send, and how they stand up to a busy app and to being cut short.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/settled.h"
#include "tests/plugins/data/archive/mutator.h"

namespace rehome::testing {
namespace {

using ArchiveRounds = ArchiveTest;

class ArchiveSeries : public ArchiveTest, public ::testing::WithParamInterface<unsigned> {};

TEST_P(ArchiveSeries, OfRandomChangesArrivesThoughEveryRoundIsCutShortOnce) {
  Mutator mutator(source, GetParam());
  const Path cache = box.scratch() / "cache";
  WatchedCall cut_short(box);
  cut_short.on_fault = [](const std::string&) -> Status { return waiting(Code::other, "cut short"); };
  std::vector<Round> chain;
  for (int i = 0; i < 6; ++i) {
    for (int changes = 0; changes < 40; ++changes) mutator.mutate();
    if (i % 2 == 0) let_the_clock_tick();
    chain.push_back(send(i == 3));
    ASSERT_EQ(chain.back().files, digest_of(source)) << "round " << i;
    ASSERT_EQ(chain.back().files, digest_of(source, cache)) << "round " << i;
    ASSERT_FALSE(archiving::apply(cut_short, {host, "", chain.back(), staging}));
    must(apply(chain.back()));
    if (i != 2) continue;
    const Path main_staging = std::exchange(staging, box.scratch() / "halfway");
    for (const Round& round : chain) must(apply(round));
    ASSERT_EQ(describe_tree(assemble()), describe_tree(source));
    staging = main_staging;
  }
  const Path tree = assemble();
  EXPECT_EQ(describe_tree(tree), describe_tree(source));
  EXPECT_EQ(digest_of(tree), chain.back().files);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ArchiveSeries, ::testing::Range(1U, 7U));

TEST_F(ArchiveRounds, SendOnlyWhatChanged) {
  const Path large = source / "large";
  write_file(large, random_bytes(13 * mib));
  write_file(source / "small", random_bytes(100 * kib));
  write_file(source / "app.db", database_bytes(random_bytes(mib)));
  const auto next_size = [&] {
    const Round round = send();
    must(apply(round));
    return stored_size(round);
  };
  EXPECT_LT(next_size(), 13 * mib + 200 * kib);
  EXPECT_EQ(next_size(), 0);
  write_at(large, 7 * mib, "changed");
  EXPECT_LT(next_size(), 260 * kib);
  write_at(large, 13 * mib, random_bytes(10 * kib));
  EXPECT_LT(next_size(), 14 * kib);
  check(::chmod(large.c_str(), 0444));
  set_mtime(source / "small", 1000);
  fs::create_hard_link(large, source / "large too");
  EXPECT_LT(next_size(), 2 * kib);
  EXPECT_EQ(describe_tree(assemble()), describe_tree(source));
}

TEST_F(ArchiveRounds, ChangeWhatIsReadOnly) {
  write_file(source / "dir/kept", "old");
  write_file(source / "dir/gone", "old");
  const auto lock = [&](mode_t file, mode_t directory) {
    check(::chmod((source / "dir/kept").c_str(), file));
    check(::chmod((source / "dir").c_str(), directory));
  };
  lock(0444, 0555);
  must(apply(send()));
  lock(0644, 0755);
  write_file(source / "dir/kept", "new");
  fs::rename(source / "dir/gone", source / "dir/new");
  lock(0444, 0555);
  EXPECT_EQ(describe_tree(land()), describe_tree(source));
}

TEST_F(ArchiveRounds, RememberOnlyTheBaseAndTheLatest) {
  const Round first = send();
  const Round second = send();
  send();
  EXPECT_THAT(must(list_directory(state_dir)),
              ElementsAre("boots", ::testing::EndsWith(".ledger"), ::testing::EndsWith(".ledger")));
  latest = first.id;
  EXPECT_EQ(error_in(context.call(hooks::archive_send, next_request())).code, Code::not_found);
  latest = second.id;
  const SendRequest request = next_request();
  must(context.call(hooks::archive_send, request));

  fs::rename(source, box.scratch() / "away");
  EXPECT_EQ(error_in(context.call(hooks::archive_send, request)).code, Code::unavailable);
  fs::rename(box.scratch() / "away", source);
  for (const std::string& name : must(list_directory(state_dir))) write_at(state_dir / name, 30, "damage");
  EXPECT_EQ(error_in(context.call(hooks::archive_send, request)).code, Code::not_found);
}

TEST_F(ArchiveRounds, AreAppliedOnceEachAndOnlyInOrder) {
  std::vector<Round> chain;
  for (const char* content : {"one", "two", "three", "four"}) {
    write_file(source / "file", content);
    chain.push_back(send());
  }
  EXPECT_EQ(error_in(apply(chain[1])).code, Code::conflict);
  must(apply(chain[0]));
  EXPECT_EQ(error_in(apply(chain[2])).code, Code::conflict);
  for (const int i : {1, 2, 0, 1}) must(apply(chain[i]));
  EXPECT_EQ(digest_of(assemble()), chain[2].files);
  EXPECT_EQ(error_in(apply(chain[3])).code, Code::conflict);

  fs::rename(assemble(), box.scratch() / "landed");
  for (const Round& round : chain) must(apply(round));
  EXPECT_EQ(digest_of(assemble()), chain[3].files);
}

TEST_F(ArchiveRounds, CanBeRepeatedFromEveryFaultPoint) {
  write_file(source / "app.db", database_bytes());
  write_file(source / "dir/file", "content");
  fs::create_hard_link(source / "dir/file", source / "link");
  std::set<std::string> points;
  WatchedCall call(box);
  call.on_fault = [&](const std::string& point) -> Status {
    return points.insert(point).second ? waiting(Code::other, "cut short") : Status();
  };
  const auto persist = [](const auto& attempt) {
    for (int tries = 0; tries < 4; ++tries) static_cast<void>(attempt());
    return must(attempt());
  };
  const SendRequest request = next_request();
  const Round round = accept(request, persist([&] { return archiving::send(call, request); }));
  persist([&] { return archiving::apply(call, {host, "", round, staging}); });
  EXPECT_EQ(describe_tree(persist([&] { return archiving::assemble(call, assemble_request()); }).tree),
            describe_tree(source));
  EXPECT_EQ(points.size(), 6U);
}

TEST_F(ArchiveRounds, ReportTheirBytesAndStopWhenCancelled) {
  write_file(source / "large", std::string(10 * mib, 'x'));
  WatchedCall call(box);
  std::vector<int64_t> steps;
  call.on_progress = [&](int64_t bytes) { steps.push_back(bytes); };
  const SendRequest request = next_request();
  const Round round = accept(request, must(archiving::send(call, request)));
  EXPECT_THAT(std::exchange(steps, {}), ElementsAre(4 * mib, 4 * mib, 2 * mib));
  must(archiving::apply(call, {host, "", round, staging}));
  EXPECT_THAT(std::exchange(steps, {}), ElementsAre(4 * mib, 4 * mib, 2 * mib));
  must(archiving::digest(call, {host, source}));
  EXPECT_THAT(steps, ElementsAre(4 * mib, 4 * mib, 2 * mib));

  call.on_progress = [&](int64_t) { call.cancelled = true; };
  EXPECT_EQ(error_in(archiving::send(call, next_request())).code, Code::cancelled);
  EXPECT_THAT(must(list_directory(state_dir)), ElementsAre("boots", ::testing::EndsWith(".ledger")));
}

// The walk reports progress in the middle of "m", after "a" and before "z".
class ArchiveUnderChange : public ArchiveTest, public ::testing::WithParamInterface<int> {
 protected:
  ArchiveUnderChange() {
    for (const char* name : {"a", "y/file", "z"}) write_file(source / name, "old");
    write_file(source / "m", std::string(5 * mib, 'm'));
    write_file(source / "z.db", database_bytes());
    call.on_progress = [this, changed = false](int64_t) mutable {
      if (!std::exchange(changed, true)) change();
    };
  }

  void change() {
    const std::vector<std::function<void()>> changes{
        [&] { write_file(source / "a", "new"); },
        [&] { fs::remove(source / "a"); },
        [&] { write_file(source / "b", "new"); },
        [&] { write_at(source / "m", 0, "new"); },
        [&] { write_at(source / "m", 5 * mib, "more"); },
        [&] { fs::resize_file(source / "m", 4 * mib + 5); },
        [&] { check(::chmod(source.c_str(), 0710)); },
        [&] { fs::remove(source / "z.db"); },
        [&] { fs::remove(source / "z"); },
        [&] { fs::remove_all(source / "y"), fs::create_symlink(box.scratch().path(), source / "y"); },
        [&] { fs::remove(source / "z"), check(::mkfifo((source / "z").c_str(), 0600)); },
    };
    changes.at(GetParam())();
  }

  WatchedCall call{box};
};

TEST_P(ArchiveUnderChange, ARoundOfARunningAppGoesThroughAndTheNextMendsIt) {
  const SendRequest request = next_request(false);
  const Round torn = accept(request, must(archiving::send(call, request)));
  must(apply(torn));
  must(apply(send(false)));
  EXPECT_EQ(describe_tree(assemble()), describe_tree(source));

  staging = box.scratch() / "torn";
  must(apply(torn));
  EXPECT_EQ(digest_of(assemble()), torn.files);
}

TEST_P(ArchiveUnderChange, AnExactRoundWaits) {
  const Error error = error_in(archiving::send(call, next_request()));
  EXPECT_EQ(error.outcome, Outcome::wait);
  EXPECT_THAT(error.reason, HasSubstr("changed while"));
  EXPECT_TRUE(fs::is_empty(state_dir));
  EXPECT_EQ(describe_tree(land()), describe_tree(source));
}

TEST_P(ArchiveUnderChange, TheLastRoundOfALiveMoveWaitsUnlessItHoldsTheChange) {
  SendRequest request = next_request();
  request.live = true;
  const Result<SentFiles> sent = archiving::send(call, request);
  constexpr int first_change_ahead_of_the_walk = 8;
  if (GetParam() < first_change_ahead_of_the_walk) {
    EXPECT_THAT(error_in(sent).reason, HasSubstr("changed while"));
  } else {
    EXPECT_EQ(must(sent).digest, digest_of(source));
  }
}

INSTANTIATE_TEST_SUITE_P(Changes, ArchiveUnderChange, ::testing::Range(0, 11));

TEST_F(ArchiveRounds, AnExactOneDoesNotMindSidecarsComingAndGoing) {
  write_file(source / "app.db", database_bytes());
  write_file(source / "app.db-shm", "");
  write_file(source / "a", std::string(5 * mib, 'a'));
  WatchedCall call(box);
  call.on_progress = [&](int64_t) {
    fs::remove(source / "app.db-shm"), write_file(source / "app.db-wal", "");
  };
  const SendRequest request = next_request();
  EXPECT_EQ(must(archiving::send(call, request)).digest, digest_of(source));
}

TEST_F(ArchiveRounds, NeverFailUnderABusyApp) {
  {
    const std::jthread app([&](const std::stop_token& stop) {
      for (Mutator mutator(source, 1); !stop.stop_requested();) mutator.mutate();
    });
    for (int i = 0; i < 15; ++i) must(apply(send(false)));
  }
  EXPECT_EQ(describe_tree(land()), describe_tree(source));
}

TEST_F(ArchiveRounds, CatchAWriteThroughAMappingThatLeavesTheTimestamps) {
  const Path cache = box.scratch() / "cache";
  write_file(source / "mapped", std::string(4 * kib, 'a'));
  void* mapping = ::mmap(nullptr, 4 * kib, PROT_READ | PROT_WRITE, MAP_SHARED,
                         must(File::open(source / "mapped", O_RDWR)).fd(), 0);
  ASSERT_NE(mapping, MAP_FAILED);
  static_cast<char*>(mapping)[0] = 'b';
  let_the_clock_tick();
  const Digest before = digest_of(source, cache);
  const Round first = send(false);
  static_cast<char*>(mapping)[1] = 'c';
  check(::munmap(mapping, 4 * kib));
  EXPECT_NE(digest_of(source, cache), before);
  const Round second = send(false);
  for (const Round& round : {first, second}) must(apply(round));
  EXPECT_EQ(must(read_file(assemble() / "mapped")).substr(0, 3), "bca");
}

int64_t bytes_read_by(const std::function<void()>& work) {
  const auto so_far = [] {
    return std::stoll(must(read_file("/proc/thread-self/io")).substr(sizeof "rchar:"));
  };
  const int64_t before = so_far();
  work();
  return so_far() - before;
}

TEST_F(ArchiveRounds, ReadAgainOnlyWhatMayHaveChanged) {
  if (!fs::exists("/proc/thread-self/io")) GTEST_SKIP() << "this kernel does not count reads";
  if (!has_reliable_times(source)) GTEST_SKIP() << "timestamps are not trusted on this file system";
  // Far more than the look into /proc reads.
  constexpr int64_t size = 32 * mib;
  const Path cache = box.scratch() / "cache";
  write_file(source / "file", std::string(size, 'a'));
  const auto files_read = [&] {
    return bytes_read_by([&] { digest_of(source, cache), send(false); }) / size;
  };
  {
    const File writer = must(File::open(source / "file", O_WRONLY));
    let_the_clock_tick();
    EXPECT_EQ(files_read(), 3) << "a round reads it twice, to know that it is not torn";
  }
  EXPECT_EQ(files_read(), 2) << "it was open for writing";
  const Path before = std::exchange(source, box.scratch() / "renamed");
  fs::rename(before, source);
  EXPECT_EQ(files_read(), 0);

  const timespec mtime = status_of(source / "file").st_mtim;
  write_at(source / "file", 0, "b");
  set_mtime(source / "file", mtime.tv_sec, mtime.tv_nsec);
  let_the_clock_tick();
  EXPECT_EQ(files_read(), 2) << "its ctime changed";
  write_at(cache, 20, "damage");
  EXPECT_EQ(digest_of(source, cache), digest_of(source));
}

TEST(ArchiveStillness, AFileThatChangedWithinATickIsNotTrusted) {
  const archiving::SettledFiles settled_files;
  const auto changed = [](Duration ago, bool in_whole_seconds = false) {
    const int64_t ms = Time::now().unix_ms - ago.count();
    struct stat status {};
    status.st_ino = ~ino_t{0};
    status.st_ctim = {ms / 1000, in_whole_seconds ? 0 : ms % 1000 * 1'000'000 + 1};
    return status;
  };
  EXPECT_TRUE(settled_files.is_settled(changed(1h)));
  EXPECT_FALSE(settled_files.is_settled(changed(10ms)));
  EXPECT_FALSE(settled_files.is_settled(changed(-1h)));
  EXPECT_FALSE(settled_files.is_settled(changed(1s, true)));
}

}  // namespace
}  // namespace rehome::testing
