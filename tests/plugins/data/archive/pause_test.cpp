// The last round of a live move, which passes over what has not changed.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "plugins/data/archive/file_list.h"
#include "tests/plugins/data/archive/live_fixture.h"

namespace rehome::testing {
namespace {

using ::testing::IsEmpty;

class ArchivePause : public ArchiveLive {
 protected:
  void SetUp() override {
    if (!has_reliable_times(source)) GTEST_SKIP() << "timestamps are not trusted on this file system";
  }

  void settle_and_prepare() {
    let_the_clock_tick();
    prepare();
  }

  // With no survey, as in a cut.
  SendRequest last_request() const {
    const RoundId round = RoundId::random();
    return {.host = host,
            .dir = source,
            .selection = selection,
            .databases = databases,
            .prefix = text("lanes/{}/", round),
            .round = round,
            .base = latest,
            .state_dir = state_dir,
            .stopped = true,
            .live = true,
            .last = true};
  }

  Result<SentFiles> send_last() { return context.call(hooks::archive_send, last_request()); }

  // Expects all three ledgers to be spared, and the tree to arrive.
  Round quick_cut() {
    const SendRequest request = last_request();
    const SentFiles sent = must(context.call(hooks::archive_send, request));
    EXPECT_TRUE(sent.confirms_databases);
    EXPECT_FALSE(fs::exists(state_dir / text("{}.ledger", request.round)));
    Round round = accept(request, sent);
    EXPECT_EQ(round.files, digest_of(source));
    for (const Path& database : databases) round.databases.push_back({database});

    must(
        context.call(hooks::archive_apply, {.host = host, .round = round, .staging = staging, .last = true}));
    EXPECT_TRUE(fs::exists(staging / text("{}.ledger.base", round.id)));
    const Path tree = assemble();
    EXPECT_EQ(last_digest_of(tree), round.files);
    EXPECT_TRUE(fs::exists(cache.native() + ".base"));
    must(rename_durably(tree, landed));
    EXPECT_EQ(describe_tree(landed), describe_tree(source));
    return round;
  }

  Digest last_digest_of(const Path& tree) {
    return must(context.call(hooks::archive_digest, {host, tree, selection, databases, cache, true})).digest;
  }
};

class ArchivePauseSeries : public ArchivePause, public ::testing::WithParamInterface<unsigned> {};

TEST_P(ArchivePauseSeries, OfRandomChangesArrivesAndTheWayBackKnowsTheTree) {
  Mutator mutator(source, GetParam());
  write_file(source / "app.db", database_bytes());
  change(source, mutator, 80);
  // The mutator may have spoilt it or given it a second name, which is for another test.
  fs::remove(source / "app.db");
  selection.databases = {"new.db"};
  settle_and_prepare();
  change(source, mutator, 1 + static_cast<int>(GetParam() % 4) * 4);
  const Survey found = must(survey());

  const SendRequest request = last_request();
  const SentFiles sent = must(context.call(hooks::archive_send, request));
  ASSERT_EQ(sent.bytes, found.bytes);
  ASSERT_EQ(sent.digest, digest_of(source));
  const Round round = accept(request, sent);
  must(context.call(hooks::archive_apply, {.host = host, .round = round, .staging = staging, .last = true}));
  const Path tree = assemble();
  ASSERT_EQ(last_digest_of(tree), round.files);
  must(rename_durably(tree, landed));
  ASSERT_EQ(describe_tree(landed), describe_tree(source));
  ASSERT_EQ(owners_in(landed), owners_in(source));
  EXPECT_THAT(must(context.call(hooks::archive_send, request_back())).segments, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Seeds, ArchivePauseSeries, ::testing::Range(1U, 13U));

TEST_F(ArchivePause, FindsEachKindOfChangeAmongThousandsOfFiles) {
  write_file(source / "app.db", database_bytes());
  for (int i = 0; i < 2400; ++i) write_file(source / text("{}/{}", i % 2 == 0 ? 0 : i % 7, i), text("{}", i));
  settle_and_prepare();
  const timespec mtime = status_of(source / "0/1200").st_mtim;
  write_at(source / "0/1200", 0, "same");
  set_mtime(source / "0/1200", mtime.tv_sec, mtime.tv_nsec);
  fs::remove(source / "0/0");
  fs::remove_all(source / "3");
  fs::rename(source / "5", source / "\xff");
  write_file(source / "0/999 new", "new");
  set_mode(source / "6/13", 0400);
  set_xattr(source / "4", "user.note", "new");
  quick_cut();
  EXPECT_THAT(must(context.call(hooks::archive_send, request_back())).segments, IsEmpty());
}

TEST_F(ArchivePause, FollowsHardLinksThatAreMadeAndBroken) {
  fill();
  settle_and_prepare();
  fs::create_hard_link(source / "two/kept", source / "one/first name");
  fs::remove(source / "two/linked");
  quick_cut();
}

TEST_F(ArchivePause, ReadsAFileAgainThatWasMappedForWriting) {
  write_file(source / "deep/mapped", "before");
  const File file = must(File::open(source / "deep/mapped", O_RDWR));
  void* mapping = ::mmap(nullptr, 6, PROT_WRITE, MAP_SHARED, file.fd(), 0);
  *static_cast<char*>(mapping) = 'B';
  settle_and_prepare();
  *static_cast<char*>(mapping) = 'C';
  ::munmap(mapping, 6);
  quick_cut();
  EXPECT_EQ(must(read_file(landed / "deep/mapped")), "Cefore");
}

TEST_F(ArchivePause, SeesAnExcludedJournalComeToCountThoughItsDirectoryIsUnchanged) {
  selection.exclude = {"*-journal"};
  write_file(source / "deep/plain", "bytes");
  write_file(source / "deep/plain-journal", "some other text, which no journal begins with");
  settle_and_prepare();
  write_at(source / "deep/plain-journal", 0, "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7");
  quick_cut();
}

TEST_F(ArchivePause, DoesNotConfirmDatabasesThatASurveyWouldNotFind) {
  const std::vector<std::function<void()>> changes{
      [&] { write_file(source / "two/new.db", database_bytes()); },
      [&] { write_at(source / "one/kept", 0, database_bytes()); },
      [&] { write_at(source / "app.db", 0, "no header"); }, [&] { fs::remove(source / "app.db"); },
      [&] { fs::create_hard_link(source / "app.db", source / "two/same.db"); }};
  for (const auto& change_databases : changes) {
    fs::remove_all(source);
    fill();
    settle_and_prepare();
    EXPECT_TRUE(must(send_last()).confirms_databases);
    change_databases();
    EXPECT_FALSE(must(send_last()).confirms_databases);
  }
}

TEST_F(ArchivePause, DoesNotOverlookADatabaseThatCameJustAfterTheLastSurvey) {
  fill();
  SendRequest request = next_request(false);
  request.live = true;
  write_file(source / "two/late.db", database_bytes());
  let_the_clock_tick();
  accept(request, must(context.call(hooks::archive_send, request)));
  EXPECT_FALSE(must(send_last()).confirms_databases);
}

TEST_F(ArchivePause, CountsWhatItPassesOverAgainstTheLimits) {
  for (int i = 0; i < 10; ++i) write_file(source / text("kept/{}", i), "ten bytes.");
  selection.max_entries = 12;
  selection.max_bytes = 110;
  settle_and_prepare();
  write_file(source / "new", "eleven bytes");
  EXPECT_THAT(error_in(send_last()).reason, HasSubstr("max_bytes"));
  write_file(source / "new", "");
  write_file(source / "newer", "");
  EXPECT_THAT(error_in(send_last()).reason, HasSubstr("max_entries"));
}

TEST_F(ArchivePause, NeedsTheVeryLedgerThatItOutlined) {
  fill();
  settle_and_prepare();
  write_at(state_dir / text("{}.ledger", *latest), 30, "damage");
  EXPECT_EQ(error_in(send_last()).code, Code::not_found);
}

TEST_F(ArchivePause, TheTargetsDigestSeesWhatWasDoneToItsStagedTree) {
  fill();
  settle_and_prepare();
  const Path tree = staging / "tree";
  const Digest before = digest_of(tree, cache);
  const timespec mtime = status_of(tree / "one/kept").st_mtim;
  write_at(tree / "one/kept", 0, "X");
  set_mtime(tree / "one/kept", mtime.tv_sec, mtime.tv_nsec);
  const Digest after = last_digest_of(tree);
  EXPECT_NE(after, before);
  EXPECT_EQ(after, digest_of(tree));
}

TEST_F(ArchivePause, APatchIsUnknownWithoutItsOwnBase) {
  fill();
  settle_and_prepare();
  quick_cut();
  ASSERT_TRUE(must(archiving::FileListReader::open(cache)));
  const Path base = cache.native() + ".base";
  fs::remove(base);
  EXPECT_FALSE(must(archiving::FileListReader::open(cache)));
  digest_of(landed / "one", base);
  EXPECT_FALSE(must(archiving::FileListReader::open(cache)));
}

}  // namespace
}  // namespace rehome::testing
