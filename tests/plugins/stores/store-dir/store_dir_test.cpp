#include <fcntl.h>
#include <gmock/gmock.h>
#include <grp.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <future>

#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"
#include "tests/plugins/processes.h"

namespace {

std::atomic<int> folder_syncs = 0;
std::atomic<bool> dies_at_folder_sync = false;

}  // namespace

extern "C" [[gnu::visibility("default")]] int fsync(int fd) {
  struct stat status {};
  if (::fstat(fd, &status) == 0 && S_ISDIR(status.st_mode)) {
    if (dies_at_folder_sync) std::raise(SIGKILL);
    ++folder_syncs;
  }
  return static_cast<int>(::syscall(SYS_fsync, fd));
}

namespace rehome::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

struct stat status_of(const Path& path) {
  return must(inspect(path)).value();
}

// Prepares one store, and has a shorthand for each of its hooks. What every store must do is checked by
// `rehome plugin verify`, in tests/e2e/test_contracts.py.
class DirectoryStore : public ::testing::Test {
 protected:
  DirectoryStore() { must(box.context().call(hooks::store_prepare, {url})); }

  Result<ObjectVersion> put(const std::string& key, std::string_view bytes,
                            PutCondition condition = PutCondition::always, const std::string& version = "") {
    return box.context().call(hooks::store_put, {url, key, condition, version}, Streams::from(bytes));
  }
  Result<std::optional<StoredBytes>> get(const std::string& key) {
    return get_bytes(box.context(), {url, key});
  }
  Result<Listing> list(const std::string& prefix) {
    return box.context().call(hooks::store_list, {url, prefix});
  }
  Result<Nothing> remove(const std::string& key) {
    return box.context().call(hooks::store_remove, {url, key});
  }
  Result<ObjectVersion> wait(const std::string& key, const std::string& version, Duration timeout) {
    return box.context().call(hooks::store_wait, {url, key, version, timeout});
  }
  std::vector<std::string> keys_below(const std::string& prefix) {
    std::vector<std::string> keys;
    for (const ListedObject& object : must(list(prefix)).objects) keys.push_back(object.key);
    return keys;
  }

  // Every path, with the time of its last change and its bytes.
  std::map<Path, std::string> snapshot() const {
    std::map<Path, std::string> entries;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(scratch.path())) {
      const timespec changed = status_of(entry).st_ctim;
      entries[entry] = text("{}.{} {}", changed.tv_sec, changed.tv_nsec,
                            entry.is_directory() ? "" : must(read_file(entry)));
    }
    return entries;
  }

  void expect_unavailable() {
    const auto before = snapshot();
    for (const Error& error : {error_in(get("a/b")), error_in(put("a/b", "bytes")), error_in(list("")),
                               error_in(remove("a/b")), error_in(wait("a/b", "", 1h))}) {
      EXPECT_EQ(error.outcome, Outcome::wait);
      EXPECT_EQ(error.code, Code::unavailable);
      EXPECT_THAT(error.reason, HasSubstr(root.native()));
    }
    EXPECT_EQ(snapshot(), before);
  }

  ScratchDir scratch;
  std::string url = text("file://{}", scratch / "store");
  TestBox box;
  Path root = scratch / "store";
};

TEST_F(DirectoryStore, AnObjectIsAPlainFileAtItsKey) {
  must(put("a/b.json", "exactly this"));
  EXPECT_EQ(must(read_file(root / "a/b.json")), "exactly this");
}

TEST_F(DirectoryStore, AnEmptyAddressIsTheBoxsControlStore) {
  must(put_bytes(box.context(), {"", "object"}, "bytes"));
  EXPECT_EQ(must(read_file(box.store_dir() / "object")), "bytes");
}

TEST_F(DirectoryStore, OtherAddressesFailWithoutEchoingCredentials) {
  TestBox wired_by_hand("hooks: {store: store-dir}");
  for (const char* address :
       {"s3://user:hunter2@bucket", "user:hunter2@x://y", "file://user:hunter2@host/a", "hunter2"}) {
    const Error error = error_in(wired_by_hand.context().call(hooks::store_list, {address, ""}));
    EXPECT_EQ(error.outcome, Outcome::fail);
    EXPECT_THAT(error.reason, HasSubstr("file://"));
    EXPECT_THAT(error.str(), Not(HasSubstr("hunter2")));
  }
}

TEST_F(DirectoryStore, ReadsAndFailedConditionsChangeNothing) {
  const std::string version = must(put("a/object", "bytes")).version;
  const auto before = snapshot();
  must(get("a/object"));
  must(get("b/absent"));
  must(list(""));
  must(wait("a/object", version, 5ms));
  must(remove("b/absent"));
  must(box.context().call(hooks::store_prepare, {url}));
  EXPECT_FALSE(put("a/object", "lost", PutCondition::if_absent));
  EXPECT_FALSE(put("b/absent", "lost", PutCondition::if_match, version));
  EXPECT_EQ(snapshot(), before);
}

TEST_F(DirectoryStore, ARenamedOrUnmountedStoreIsUnavailableAndNeverEmpty) {
  must(put("a/b", "bytes"));
  fs::rename(root, scratch / "away");
  expect_unavailable();
  fs::create_directory(root);
  expect_unavailable();
  fs::rename(scratch / "away", root);
  EXPECT_EQ(must(get("a/b"))->bytes, "bytes");
}

TEST_F(DirectoryStore, AStoreOfANewerFormatIsLeftAlone) {
  must(write_durably(root / ".rehome-store", R"({"format": 2})"));
  expect_unavailable();
  EXPECT_THAT(error_in(box.context().call(hooks::store_prepare, {url})).reason, HasSubstr("upgrade"));
}

TEST_F(DirectoryStore, ProcessesThatPrepareAtOnceShareOneMarker) {
  url = text("file://{}", scratch / "new/store");
  const auto join_in = [&](int index) {
    must(box.context().call(hooks::store_prepare, {url}));
    must(put_bytes(box.context(), {url, text("seen-{}", index)},
                   must(read_file(scratch / "new/store/.rehome-store"))));
  };
  ASSERT_EQ(finished_in_processes(8, join_in), 8);
  for (int index = 0; index < 8; ++index) {
    EXPECT_EQ(must(read_file(scratch / text("new/store/seen-{}", index))),
              must(read_file(scratch / "new/store/.rehome-store")));
  }
}

TEST_F(DirectoryStore, AKilledWritersTemporaryIsUnlistedAndClearedInTime) {
  const auto die_writing = [&](int) {
    int reads = 0;
    const auto read = [&](std::span<char> buffer) -> Result<size_t> {
      if (++reads > 1) std::raise(SIGKILL);
      return buffer.size();
    };
    must(box.context().call(hooks::store_put, {url, "a/object"}, {.read = read}));
  };
  EXPECT_EQ(finished_in_processes(1, die_writing), 0);
  EXPECT_THAT(keys_below(""), IsEmpty());

  must(put("a/object", "bytes", PutCondition::if_absent));
  const Path temporary = root / ".incoming" / must(list_directory(root / ".incoming")).at(0);
  fs::last_write_time(temporary, fs::last_write_time(temporary) - 1h);
  must(put("other", "bytes"));
  EXPECT_THAT(must(list_directory(root / ".incoming")), IsEmpty());
}

TEST_F(DirectoryStore, AReaderSyncsAnObjectOnlyIfItsWriterDiedBeforeDoingSo) {
  const auto syncs_to_read = [&](const char* expected) {
    folder_syncs = 0;
    EXPECT_EQ(must(get("object")).value().bytes, expected);
    return folder_syncs.load();
  };
  must(put("object", "old"));
  EXPECT_EQ(syncs_to_read("old"), 0);
  const auto die_after_the_rename = [&](int) {
    dies_at_folder_sync = true;
    must(put("object", "new"));
  };
  EXPECT_EQ(finished_in_processes(1, die_after_the_rename), 0);
  EXPECT_EQ(syncs_to_read("new"), 1);
}

TEST_F(DirectoryStore, AWriterThatHoldsTheLockDelaysWritersButNoReader) {
  must(put("object", "old"));
  std::future<void> writer;
  {
    const File marker = must(File::open(root / ".rehome-store", O_RDWR));
    struct flock everything = {.l_type = F_WRLCK};
    ASSERT_EQ(::fcntl(marker.fd(), F_OFD_SETLK, &everything), 0);
    writer = std::async(std::launch::async, [&] { must(put("object", "new")); });
    EXPECT_EQ(writer.wait_for(50ms), std::future_status::timeout);
    EXPECT_EQ(must(get("object"))->bytes, "old");
  }
  writer.get();
  EXPECT_EQ(must(get("object"))->bytes, "new");
}

TEST_F(DirectoryStore, VersionsAndStampsDifferWhereFileTimesAreCoarse) {
  std::set<std::string> seen;
  const auto whole_second = std::chrono::floor<std::chrono::seconds>(fs::file_time_type::clock::now());
  for (const char fill : {'a', 'b'}) {
    const File same_inode = must(File::open(root / "object", O_WRONLY | O_CREAT));
    must(same_inode.write_at(0, std::string(size_t{1} << 20U, fill)));
    fs::last_write_time(root / "object", whole_second);
    seen.insert("version " + must(get("object"))->version);
    seen.insert("stamp " + must(list("")).objects.at(0).stamp);
  }
  EXPECT_EQ(seen.size(), 4U);
}

TEST_F(DirectoryStore, RemovingTheLastObjectTidiesItsFolders) {
  must(put("a/b/c/object", "bytes"));
  must(put("a/other", "bytes"));
  must(remove("a/b/c/object"));
  EXPECT_FALSE(fs::exists(root / "a/b"));
  must(remove("a/other"));
  EXPECT_THAT(must(list_directory(root)), ::testing::ElementsAre(".incoming", ".rehome-store"));
}

TEST_F(DirectoryStore, NoKeyCanBeAFolderOfAnother) {
  must(put("a/b", "bytes"));
  EXPECT_EQ(error_in(put("a", "bytes")).code, Code::invalid);
  EXPECT_EQ(error_in(put("a/b/c", "bytes")).code, Code::invalid);
  fs::create_directory(root / "empty");
  must(put("empty", "bytes"));
  EXPECT_THAT(must(list_directory(root / ".incoming")), IsEmpty());
}

TEST_F(DirectoryStore, SymlinksAndFifosInTheStoreAreReportedAndNotFollowed) {
  must(write_durably(scratch / "outside/file", "private"));
  fs::create_directory_symlink(scratch / "outside", root / "folder");
  fs::create_symlink(scratch / "outside/file", root / "link");
  ASSERT_EQ(::mkfifo((root / "fifo").c_str(), 0600), 0);
  for (const char* key : {"folder/file", "link", "fifo"})
    EXPECT_EQ(error_in(get(key)).code, Code::corrupt) << key;
  EXPECT_FALSE(put("folder/file", "overwritten"));
  EXPECT_FALSE(remove("folder/file"));
  EXPECT_THAT(keys_below(""), IsEmpty());
  EXPECT_EQ(must(read_file(scratch / "outside/file")), "private");
}

TEST_F(DirectoryStore, PermissionsComeFromTheRootWhateverTheUmask) {
  ASSERT_EQ(::chmod(root.c_str(), 02770), 0);
  const mode_t before = ::umask(077);
  must(put("a/b/object", "bytes"));
  ::umask(before);
  EXPECT_EQ(status_of(root / "a/b").st_mode & ALLPERMS, 02770U);
  EXPECT_EQ(status_of(root / "a/b/object").st_mode & ALLPERMS, 0660U);
}

TEST_F(DirectoryStore, UsersOfOneGroupAndRootCanChangeEachOthersObjects) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can act as other users";
  constexpr gid_t shared = 60100;
  url = text("file://{}", scratch / "shared");
  fs::create_directory(scratch / "shared");
  ASSERT_EQ(::chown((scratch / "shared").c_str(), 0, shared), 0);
  ASSERT_EQ(::chmod((scratch / "shared").c_str(), 0770), 0);
  must(box.context().call(hooks::store_prepare, {url}));
  must(put_bytes(box.context(), {url, "by-root/object"}, "root"));
  for (const uid_t user : {60101U, 60102U}) {
    const auto sign = [&](int) {
      if (::setgroups(1, &shared) != 0 || ::setgid(user) != 0 || ::setuid(user) != 0) ::_exit(1);
      for (const char* key : {"by-root/object", "by-user/object"}) {
        must(swap_bytes(box.context(), {url, key}, [](const auto& old) { return old.value_or("") + "+"; }));
      }
    };
    EXPECT_EQ(finished_in_processes(1, sign), 1);
  }
  EXPECT_EQ(must(read_file(scratch / "shared/by-root/object")), "root++");
  EXPECT_EQ(must(read_file(scratch / "shared/by-user/object")), "++");
}

TEST_F(DirectoryStore, ManyWaitersShareOneInotifyInstanceAndAllWake) {
  std::vector<std::future<ObjectVersion>> waiters(20);
  for (size_t i = 0; i < waiters.size(); ++i) {
    waiters[i] = std::async(std::launch::async, [&, i] { return must(wait(text("a/{}/key", i), "", 1h)); });
  }
  EXPECT_EQ(waiters.back().wait_for(50ms), std::future_status::timeout);
  int instances = 0;
  for (const fs::directory_entry& descriptor : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    if (fs::read_symlink(descriptor, closed) == "anon_inode:inotify") ++instances;
  }
  EXPECT_LE(instances, 1);
  for (size_t i = 0; i < waiters.size(); ++i) {
    const std::string version = must(put(text("a/{}/key", i), "bytes")).version;
    EXPECT_EQ(waiters[i].get().version, version);
  }
}

// Without inotify each turn would take the second that passes between two reads.
TEST_F(DirectoryStore, AWaitWakesOnTheChangeAndNotOnATimer) {
  std::string version;
  Duration slept = 0ms;
  for (int turn = 0; turn < 10; ++turn) {
    auto waiter =
        std::async(std::launch::async, [&, version] { return must(wait("a/serial", version, 1h)); });
    ASSERT_EQ(waiter.wait_for(10ms), std::future_status::timeout);
    version = must(put("a/serial", std::to_string(turn))).version;
    const Time written = Time::now();
    waiter.get();
    slept += Time::now() - written;
  }
  EXPECT_LT(slept, 3s);
}

TEST_F(DirectoryStore, AWaitFindsAChangeThatInotifyDoesNotAnnounce) {
  const std::string version = must(put("serial", "1")).version;
  auto waiter = std::async(std::launch::async, [&] { return must(wait("serial", version, 1h)); });
  ASSERT_EQ(waiter.wait_for(20ms), std::future_status::timeout);
  must(must(File::open(root / "serial", O_WRONLY)).write_at(0, "2"));
  EXPECT_NE(waiter.get().version, version);
}

}  // namespace
}  // namespace rehome::testing
