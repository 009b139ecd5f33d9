#include "plugins/stores/store-dir/lock_checks.h"

#include <gmock/gmock.h>

namespace rehome::store_dir {
namespace {

std::optional<std::string> flaw_of(const std::string& mount) {
  return flaw_in_mount("91 28 0:52 / /mnt/shared rw,relatime shared:7 - " + mount);
}

TEST(StoreFileSystem, IsRefusedWhereLocksAreKnownToStayOnOneMachine) {
  for (const char* mount : {"fuse.sshfs ops@files:/srv rw,user_id=0", "fuse.rclone remote:bucket rw",
                            "fuse mountpoint-s3 rw", "nfs files:/srv rw,vers=3,nolock,local_lock=all",
                            "nfs4 files:/srv rw,local_lock=posix", "cifs //files/srv rw,nobrl"})
    EXPECT_TRUE(flaw_of(mount)) << mount;
}

TEST(StoreFileSystem, IsOtherwiseLeftToTheProof) {
  for (const char* mount : {"ext4 /dev/vda1 rw", "nfs4 files:/srv rw,vers=4.2,local_lock=none",
                            "nfs files:/srv rw,local_lock=flock", "fuse.glusterfs files:/volume rw", ""})
    EXPECT_FALSE(flaw_of(mount)) << mount;
}

}  // namespace
}  // namespace rehome::store_dir
