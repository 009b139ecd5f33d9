#include "core/agent/data_dir_lock.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/kit/test_box.h"

namespace {

std::vector<dev_t>& synced_devices() {
  static std::vector<dev_t> devices;
  return devices;
}

}  // namespace

// In this program it takes the place of the C library's.
extern "C" int syncfs(int fd) noexcept {
  struct stat status {};
  if (::fstat(fd, &status) != 0) return -1;
  synced_devices().push_back(status.st_dev);
  return 0;
}

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;

class DataDirLockTest : public ::testing::Test {
 protected:
  // How many file systems the next agent syncs as it starts.
  size_t run_an_agent(const std::vector<Path>& places) {
    synced_devices().clear();
    outcome = must(DataDirLock::take(disk))->sync_after_crash(places);
    return synced_devices().size();
  }
  // A killed agent leaves its lock file as it was while it ran.
  void kill_an_agent() {
    std::unique_ptr<DataDirLock> lock = must(DataDirLock::take(disk));
    must(lock->sync_after_crash({}));
    std::filesystem::copy_file(disk.agent_lock(), scratch / "as it ran");
    lock.reset();
    std::filesystem::rename(scratch / "as it ran", disk.agent_lock());
  }

  ScratchDir scratch;
  Disk disk{scratch.path()};
  Status outcome;
};

TEST_F(DataDirLockTest, OnlyAnAgentAfterAKilledOneSyncsAndEachFileSystemOnce) {
  const std::vector<Path> places{scratch.path(), scratch / "not made yet", "/proc"};
  EXPECT_EQ(run_an_agent(places), 0);
  EXPECT_EQ(run_an_agent(places), 0);
  kill_an_agent();
  EXPECT_EQ(run_an_agent(places), 2);
  EXPECT_EQ(run_an_agent(places), 0);
}

TEST_F(DataDirLockTest, APlaceThatCannotBeOpenedLeavesNoOtherUnsyncedAndIsTriedAgain) {
  const Path socket = scratch / "socket";
  ASSERT_EQ(::mknod(socket.c_str(), S_IFSOCK | 0600, 0), 0);
  kill_an_agent();
  EXPECT_EQ(run_an_agent({socket, scratch.path()}), 1);
  EXPECT_THAT(error_in(outcome).reason, HasSubstr(socket.native()));
  EXPECT_EQ(run_an_agent({scratch.path()}), 1);
}

}  // namespace
}  // namespace rehome::testing
