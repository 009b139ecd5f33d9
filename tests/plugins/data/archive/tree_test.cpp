// What is found in a tree, what is kept of it, and what its digest covers.
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <clocale>

#include "sdk/internal/os/system_info.h"
#include "tests/plugins/data/archive/fixture.h"

namespace rehome::testing {
namespace {

using ArchiveSurvey = ArchiveTest;
using ArchiveKeeps = ArchiveTest;
using ArchiveDigest = ArchiveTest;
using ArchiveCopy = ArchiveTest;

std::vector<std::string> paths_in(const std::vector<Note>& notes) {
  std::vector<std::string> paths;
  paths.reserve(notes.size());
  for (const Note& note : notes) paths.push_back(note.path);
  return paths;
}

void fill_with_every_kind(const Path& top) {
  write_file(top / "plain", "text");
  write_file(top / "empty", "");
  write_file(top / "bin/run", "#!/bin/sh");
  write_file(top / "locked/in/secret", "secret");
  write_file(top / "caf\xc3\xa9 cafe\xcc\x81 \xff\xfe\n%20" / std::string(255, '\x80'), "odd");
  write_file(top / "app.db", database_bytes());
  fs::create_directories(top / "shared/empty");
  fs::create_symlink("nowhere\xff", top / "dangling");
  fs::create_symlink("bin", top / "to-bin");
  fs::create_hard_link(top / "plain", top / "bin/plain");
  fs::create_hard_link(top / "app.db", top / "a-second-name");
  check(::linkat(AT_FDCWD, (top / "dangling").c_str(), AT_FDCWD, (top / "dangling-too").c_str(), 0));
  for (const Path& path : {top, top / "locked/in", top / "locked/in/secret", top / "app.db"}) {
    set_xattr(path, "user.note", std::string("a\0b", 3));
    set_xattr(path, "user.empty \xff", "");
  }
  for (const auto& [path, mode] : std::map<std::string, mode_t>{{"bin/run", 04755},
                                                                {"shared", 02775},
                                                                {"shared/empty", 01777},
                                                                {"app.db", 0640},
                                                                {"locked/in/secret", 0444},
                                                                {"locked/in", 0555},
                                                                {"locked", 0500},
                                                                {"", 0750}}) {
    check(::chmod((top / path).c_str(), mode));
  }
  set_mtime(top / "plain", -86'400, 5);
  set_mtime(top / "dangling", 1'000'000'000, 999'999'999);
  set_mtime(top, 1'500'000'000, 123'456'789);
}

constexpr const char* wal_beginning = "\x37\x7f\x06\x82";

TEST_F(ArchiveSurvey, CarriesWhatHasOnlyTheNameOfASidecar) {
  write_file(source / "notes", database_bytes());
  write_file(source / "notes-wal", "a text");
  write_file(source / "notes-shm/file", "in a directory");
  write_file(source / "notes-journal", database_bytes());
  EXPECT_THAT(must(survey()).databases, ElementsAre("notes", "notes-journal"));
  const Path tree = land();
  EXPECT_EQ(must(read_file(tree / "notes-wal")), "a text");
  EXPECT_THAT(must(list_directory(tree)), ElementsAre("notes", "notes-journal", "notes-shm", "notes-wal"));
}

TEST_F(ArchiveSurvey, FindsDatabasesByTheirHeaderAndCountsNoSidecar) {
  write_file(source / "data/store", database_bytes());
  write_file(source / "data/store-wal", wal_beginning);
  write_file(source / "data/store-journal", "\xd9\xd5\x05\xf9");
  write_file(source / "data/.store-litestream/copy.db", database_bytes());
  write_file(source / "data.db", database_bytes());
  write_file(source / "fake.db", "SQLite format 3!");
  write_file(source / "fake.db-wal", "kept");
  const Survey found = must(survey());
  EXPECT_THAT(found.databases, ElementsAre("data.db", "data/store"));
  EXPECT_EQ(found.entries, 5);
  EXPECT_EQ(found.bytes, 21 + 21 + 16 + 4);
  EXPECT_TRUE(found.notes.empty());

  const Path tree = land();
  EXPECT_THAT(must(list_directory(tree / "data")), ElementsAre("store"));
  EXPECT_EQ(must(read_file(tree / "fake.db-wal")), "kept");
  EXPECT_EQ(status_of(tree / "data.db").st_ino, status_of(box.scratch() / "replica/data.db").st_ino);
}

TEST_F(ArchiveSurvey, FindsAnEncryptedDatabaseByAnySignAndRemembersIt) {
  selection.databases = {"*", "*.vault"};
  for (const char* name :
       {"known", "locked", "logged", "named.vault", "upload", "usual.db", "whole-file-lock"})
    write_file(source / name, random_bytes(4 * kib));
  write_file(source / "logged-wal", wal_beginning);
  write_file(source / "text.db", std::string(4 * kib, 'a'));
  const auto lock = [&](const char* name, off_t start, off_t length) {
    File file = must(File::open(source / name, O_RDONLY));
    struct flock range {
      .l_type = F_RDLCK, .l_start = start, .l_len = length
    };
    check(::fcntl(file.fd(), F_OFD_SETLK, &range));
    return file;
  };
  const auto expected = ElementsAre("known", "locked", "logged", "named.vault", "usual.db");
  {
    const std::array held{lock("locked", 0x40000002, 510), lock("whole-file-lock", 0, 0)};
    EXPECT_THAT(must(context.call(hooks::archive_survey, {source, selection, {"known"}})).databases,
                expected);
  }
  fs::remove(source / "logged-wal");
  EXPECT_THAT(must(survey()).databases, expected);
}

TEST_F(ArchiveSurvey, FindsAnEncryptedDatabaseWhoseJournalOnlyARoundHasSeen) {
  write_file(source / "vault", random_bytes(4 * kib));
  const SendRequest request = next_request(false);
  write_file(source / "vault-journal", "\xd9\xd5\x05\xf9");
  must(context.call(hooks::archive_send, request));
  fs::remove(source / "vault-journal");
  EXPECT_TRUE(request.databases.empty());
  EXPECT_THAT(must(survey()).databases, ElementsAre("vault"));
}

TEST_F(ArchiveSurvey, NeverExcludesTheWalOfADatabaseThatMovesAsPlainBytes) {
  selection.databases = {"main.db"};
  selection.exclude = {"*-wal", "cache.db"};
  for (const std::string name : {"main.db", "plain.db", "cache.db"}) {
    write_file(source / name, database_bytes());
    write_file(source / (name + "-wal"), wal_beginning);
  }
  EXPECT_THAT(must(list_directory(land())), ElementsAre("main.db", "plain.db", "plain.db-wal"));
}

TEST_F(ArchiveSurvey, TakesAnUploadedDatabaseAsPlainBytes) {
  selection.databases = {"db/"};
  write_file(source / "db/deep/app.db", database_bytes());
  write_file(source / "uploads/db/broken.db", database_bytes("broken"));
  write_file(source / "uploads/db/broken.db-wal", "its own");
  EXPECT_THAT(must(survey()).databases, ElementsAre("db/deep/app.db"));
  EXPECT_EQ(describe_tree(land()), describe_tree(source));
}

TEST_F(ArchiveSurvey, ListsTheNameOfADatabaseThatHasTheSidecars) {
  write_file(source / "a.db", database_bytes());
  fs::create_hard_link(source / "a.db", source / "live.db");
  fs::create_hard_link(source / "a.db", source / "z.db");
  write_file(source / "live.db-wal", wal_beginning);
  EXPECT_THAT(must(survey()).databases, ElementsAre("live.db"));
  const Path tree = land();
  EXPECT_THAT(must(list_directory(tree)), ElementsAre("a.db", "live.db", "z.db"));
  EXPECT_TRUE(fs::equivalent(tree / "a.db", tree / "live.db") &&
              fs::equivalent(tree / "z.db", tree / "live.db"));
}

TEST_F(ArchiveSurvey, NotesWhatStaysBehind) {
  selection.exclude = {"*.log", "var/cache"};
  for (const char* path : {"var/x.log", "var/cache/x", "sub/var/cache/x"}) write_file(source / path, "x");
  write_file(box.scratch() / "elsewhere/x", "x");
  check(::mkfifo((source / "fifo").c_str(), 0600));
  check(::mknod((source / "socket").c_str(), S_IFSOCK | 0600, 0));
  fs::create_symlink(box.scratch() / "elsewhere", source / "absolute");
  fs::create_symlink("../../elsewhere", source / "sub/out");
  fs::create_symlink("../var", source / "sub/in");
  EXPECT_THAT(paths_in(must(survey()).notes),
              ElementsAre("absolute", "fifo", "socket", "sub/out", "var/cache", "var/x.log"));
  const Path tree = land();
  EXPECT_THAT(must(list_directory(tree)), ElementsAre("absolute", "sub", "var"));
  EXPECT_TRUE(fs::is_empty(tree / "var"));
  EXPECT_TRUE(fs::exists(tree / "sub/var/cache/x"));
  EXPECT_EQ(fs::read_symlink(tree / "sub/out"), "../../elsewhere");

  for (int i = 0; i < 120; ++i) write_file(source / text("{}.log", i), "");
  const std::vector<Note> among_many_excluded = must(survey()).notes;
  EXPECT_EQ(std::ranges::count(among_many_excluded, Path("sub/out"), &Note::path), 1);
  for (int i = 0; i < 120; ++i) fs::create_symlink("/elsewhere", source / text("link-{}", i));
  EXPECT_EQ(must(survey()).notes.size(), 100U);
}

TEST_F(ArchiveSurvey, RefusesTooMuchAndNamesTheSetting) {
  write_file(source / "a", "12345");
  write_file(source / "b", "12345");
  selection = {.max_entries = 2, .max_bytes = 10};
  SendRequest request = next_request();
  must(context.call(hooks::archive_send, request));
  for (const auto& [tight, setting] : {std::pair(Selection{.max_entries = 1}, "apps.NAME.max_entries"),
                                       std::pair(Selection{.max_bytes = 9}, "apps.NAME.max_bytes")}) {
    selection = request.selection = tight;
    for (const Error& error : {error_in(survey()), error_in(context.call(hooks::archive_send, request))}) {
      EXPECT_EQ(error.outcome, Outcome::fail);
      EXPECT_THAT(error.reason, AllOf(HasSubstr("source/b"), HasSubstr(setting)));
    }
  }
}

TEST_F(ArchiveSurvey, RefusesAPathThatIsTooLongOrTooDeepUnlessItIsExcluded) {
  for (const auto& [name, levels] :
       {std::pair(std::string(250, 'n'), 13), std::pair(std::string("d"), 257)}) {
    Path path = source;
    for (int i = 0; i < levels; ++i) path /= name;
    for (Path made; const Path& part : path) fs::create_directory(made /= part);
    EXPECT_THAT(error_in(survey()).reason, AllOf(HasSubstr("too long"), HasSubstr("apps.NAME.exclude")));
    check(::rmdir(path.c_str()));
    latest.reset();
    EXPECT_EQ(describe_tree(land()), describe_tree(source));
    fs::create_directory(path);
    selection.exclude = {name};
    EXPECT_TRUE(survey());
    selection.exclude.clear();
    must(remove_durably(source / name));
  }
}

TEST_F(ArchiveSurvey, RefusesADeviceWhichOnlyChangesADigest) {
  const Digest without = digest_of(source);
  if (::mknod((source / "null").c_str(), S_IFCHR | 0600, makedev(1, 3)) != 0)
    GTEST_SKIP() << "mknod needs root";
  const Error error = error_in(survey());
  EXPECT_EQ(error.outcome, Outcome::fail);
  EXPECT_THAT(error.reason, AllOf(HasSubstr("source/null is a device"), HasSubstr("apps.NAME.exclude")));
  EXPECT_NE(digest_of(source), without);
}

TEST_F(ArchiveSurvey, NamesAFileThatItMayNotRead) {
  if (::geteuid() == 0) GTEST_SKIP() << "root may read everything";
  write_file(source / "private", "x");
  check(::chmod((source / "private").c_str(), 0));
  EXPECT_THAT(error_in(survey()).reason, AllOf(HasSubstr("source/private"), HasSubstr("apps.NAME.exclude")));
}

TEST_F(ArchiveKeeps, EveryKindOfEntryWhateverTheUmaskAndTheLocale) {
  fill_with_every_kind(source);
  for (const char* locale : {"C.UTF-8", "C"}) {
    static_cast<void>(std::setlocale(LC_ALL, locale));
    const mode_t umask = ::umask(077);
    latest.reset();
    const Path tree = land();
    ::umask(umask);
    EXPECT_EQ(describe_tree(tree), describe_tree(source)) << locale;
    EXPECT_EQ(describe_tree(assemble()), describe_tree(source)) << "when assembled again";
  }
}

TEST_F(ArchiveKeeps, AnEmptyDirectoryBehindASymlink) {
  const Path real = std::exchange(source, box.scratch() / "alias");
  fs::create_symlink(real, source);
  EXPECT_EQ(describe_tree(land()), describe_tree(real));
}

TEST_F(ArchiveKeeps, HolesWithoutSendingThem) {
  constexpr int64_t size = 512 * kib * mib;
  const Path file = source / "sparse";
  write_at(file, 8 * kib, std::string(4 * kib, 'a'));
  write_at(file, size / 2, std::string(mib, 'b'));
  fs::resize_file(file, size);
  EXPECT_EQ(must(survey()).bytes, mib + 4 * kib);
  must(apply(send()));
  punch(file, size / 2 + 4 * kib, mib - 8 * kib);

  const Path landed = land() / "sparse";
  EXPECT_EQ(status_of(landed).st_size, size);
  EXPECT_LE(status_of(landed).st_blocks * 512, 32 * kib);
  std::string edge(2, '?');
  must(must(File::open(landed, O_RDONLY)).read_at(size / 2 + 4 * kib - 1, edge));
  EXPECT_EQ(edge, std::string("b\0", 2));
}

TEST_F(ArchiveKeeps, OwnersOrGivesAllToTheAppsUser) {
  if (::geteuid() != 0) GTEST_SKIP() << "chown needs root";
  const User nobody = must(find_user("nobody"));
  fill_with_every_kind(source);
  check(::chown((source / "empty").c_str(), nobody.uid, nobody.gid));
  check(::chown((source / "plain").c_str(), 54'321, 54'321));
  const Path tree = land();
  EXPECT_EQ(status_of(tree / "empty").st_uid, nobody.uid);
  EXPECT_EQ(status_of(tree / "empty").st_gid, nobody.gid);
  EXPECT_EQ(status_of(tree / "plain").st_uid, 54'321U);
  EXPECT_EQ(status_of(tree / "plain").st_gid, 54'321U);

  EXPECT_EQ(describe_tree(assemble("nobody")), describe_tree(source));
  for (const auto& [path, look] : describe_tree(tree))
    EXPECT_EQ(status_of(tree / path).st_uid, nobody.uid) << path;
  EXPECT_EQ(error_in(context.call(hooks::archive_assemble, assemble_request("no-such-user"))).code,
            Code::not_found);
}

TEST_F(ArchiveKeeps, TheNamelessOwnerOfASetuidProgram) {
  if (::geteuid() != 0) GTEST_SKIP() << "chown needs root";
  write_file(source / "tool", "x");
  check(::chown((source / "tool").c_str(), 54'321, 0));
  check(::chmod((source / "tool").c_str(), 04755));
  const struct stat landed = status_of(land() / "tool");
  EXPECT_EQ(landed.st_uid, 54'321U);
  EXPECT_EQ(landed.st_mode & ALLPERMS, 04755U);
}

TEST_F(ArchiveDigest, CoversAllThatAMoveMustKeep) {
  const auto rewrite = [&](const char* name, std::string_view bytes) {
    write_file(source / name, bytes);
    set_mtime(source / name, 1000);
  };
  rewrite("a", "same");
  rewrite("b", "same");
  write_file(source / "app.db", database_bytes());
  fs::create_symlink("a", source / "link");
  databases = {"app.db"};
  const std::vector<std::function<void()>> changes{
      [&] { fs::remove(source / "b"), fs::create_hard_link(source / "a", source / "b"); },
      [&] { rewrite("a", "Same"); },
      [&] { rewrite("a", std::string("Same\0", 5)); },
      [&] { set_mtime(source / "a", 1001); },
      [&] { check(::chmod((source / "a").c_str(), 0400)); },
      [&] { check(::chmod((source / "app.db").c_str(), 0400)); },
      [&] { check(::chmod(source.c_str(), 0710)); },
      [&] { fs::remove(source / "link"), fs::create_symlink("b", source / "link"); },
      [&] { fs::create_directory(source / "c"); },
      [&] { fs::rename(source / "link", source / "c/link"); },
      [&] { fs::rename(source / "c", source / "d"); },
      [&] { fs::remove(source / "app.db"); },
  };
  std::set<Digest> seen{digest_of(source)};
  for (const auto& change : changes) {
    change();
    EXPECT_TRUE(seen.insert(digest_of(source)).second) << "change " << seen.size();
  }
  const TreeDescription before = describe_tree(source);
  set_xattr(source / "d", "user.x", "");
  EXPECT_EQ(seen.contains(digest_of(source)), describe_tree(source) == before);
}

TEST_F(ArchiveDigest, IgnoresWhatMayDifferBetweenBoxes) {
  write_file(source / "dir/file", std::string(mib, '\0') + "end");
  write_file(source / "app.db", database_bytes());
  set_mtime(source / "dir/file", 1000, 1);
  databases = {"app.db"};
  selection.exclude = {"tmp"};
  const Digest before = digest_of(source);
  punch(source / "dir/file", 4 * kib, mib - 4 * kib);
  set_mtime(source / "dir/file", 1000, 2);
  set_mtime(source / "dir", 2000);
  for (const char* path : {"app.db", ".app.db-litestream/x", "tmp"}) write_file(source / path, "other");
  write_file(source / "app.db-wal", wal_beginning);
  write_file(source / "app.db-shm", std::string(32 * kib, '\0'));
  write_file(source / "app.db-journal", "");
  check(::mkfifo((source / "fifo").c_str(), 0600));
  if (::geteuid() == 0) check(::chown((source / "dir").c_str(), 1, 1));
  EXPECT_EQ(digest_of(source), before);
}

// The value is what a separate program made of the definition in docs/formats-files.md.
TEST_F(ArchiveDigest, IsTheDocumentedOne) {
  write_file(source / "file", "hello");
  set_mtime(source / "file", 1000);
  fs::create_symlink("file", source / "link");
  check(::chmod((source / "file").c_str(), 0644));
  check(::chmod(source.c_str(), 0755));
  EXPECT_EQ(digest_of(source).str(), "d106b8d62d4277090fb3e2e7ebcdee219db7df1f02bdc69ff0d29fa64a8f38b5");
}

TEST_F(ArchiveDigest, TellsOfDamageToAStagedTreeWhichIsNoError) {
  const Path tree = staging / "tree";
  const std::vector<std::function<void()>> damages{
      [&] { write_file(tree / "extra", ""); },
      [&] { write_file(tree / "plain", "TEXT"); },
      [&] { fs::remove(tree / "bin/plain"); },
      [&] { fs::remove_all(tree / "locked"); },
      [&] { fs::remove_all(tree / "bin"), fs::create_symlink(source / "bin", tree / "bin"); },
  };
  fill_with_every_kind(source);
  fs::remove(source / "plain");
  write_file(source / "plain", "text");
  const TreeDescription before = describe_tree(source);
  const Round round = send();
  for (const auto& damage : damages) {
    must(remove_durably(staging));
    must(apply(round));
    damage();
    EXPECT_NE(digest_of(assemble()), round.files);
  }
  EXPECT_EQ(describe_tree(source), before);
}

TEST_F(ArchiveCopy, TakesEverythingAndWarnsOfWhatItCannot) {
  fill_with_every_kind(source);
  write_file(source / "app.db-wal", wal_beginning);
  write_file(source / ".app.db-litestream/x", random_bytes(mib));
  check(::mkfifo((source / "fifo").c_str(), 0600));
  const Path to = box.scratch() / "instances/copy";
  write_file(temporary_of(to) / "left by a crash", "");
  EXPECT_THAT(paths_in(must(context.call(hooks::archive_copy, {source, to})).warnings), ElementsAre("fifo"));
  EXPECT_EQ(describe_tree(to), describe_tree(source));
  EXPECT_FALSE(fs::equivalent(to / "app.db", source / "app.db"));
  EXPECT_THAT(must(list_directory(to.parent_path())), ElementsAre("copy"));
}

TEST_F(ArchiveCopy, ReplacesNothingAndLeavesNothingWhenItFails) {
  write_file(source / "file", "x");
  const Path to = box.scratch() / "instances/copy";
  EXPECT_EQ(error_in(context.call(hooks::archive_copy, {source, source / "inside"})).code, Code::invalid);
  EXPECT_EQ(error_in(context.call(hooks::archive_copy, {source / "absent", to})).code, Code::not_found);
  EXPECT_FALSE(context.call(hooks::archive_copy, {source, to, "no-such-user"}));
  EXPECT_TRUE(fs::is_empty(to.parent_path()));
  fs::create_directory(to);
  EXPECT_EQ(error_in(context.call(hooks::archive_copy, {source, to})).code, Code::conflict);
  EXPECT_THAT(must(list_directory(source)), ElementsAre("file"));
}

}  // namespace
}  // namespace rehome::testing
