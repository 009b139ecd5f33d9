// A file system in memory, which knows what has been synced and can lose the rest.
//
// It promises what POSIX does and little more. A file's bytes and attributes last once the file is synced,
// and a name once its directory is. Only these hold besides: a sector is written whole; a rename is one
// change; and changes to the same name or the same file last in their order. As on Linux, what a failed sync
// was to write is never written, though it can still be read.
#pragma once

#include <sys/stat.h>

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/sim/machine/dice.h"

namespace rehome::sim {

inline timespec timespec_of(Micros time) {
  return {time.count() / 1'000'000, time.count() % 1'000'000 * 1000};
}

struct Attributes {
  mode_t mode = 0;
  uid_t owner = 0;
  gid_t group = 0;
  timespec modified{};
  timespec changed{};
};

struct RangeLock {
  const void* owner = nullptr;
  int64_t start = 0;
  int64_t end = 0;
  bool is_exclusive = false;
};

struct Inode {
  struct State {
    Attributes attributes;
    std::string bytes;  // Of a file or a symlink.
    std::map<std::string, Inode*, std::less<>> entries;
  };

  ino_t number = 0;
  timespec born{};
  State now;
  State synced;
  std::set<size_t> dirty_sectors;
  nlink_t names = 0;
  Inode* parent = nullptr;  // Of a directory.
  bool is_mount_point = false;
  std::vector<RangeLock> locks;
  const void* last_writer = nullptr;  // A process.
  bool has_unreported_error = false;  // For its next sync.

  bool is_directory() const { return S_ISDIR(now.attributes.mode); }
  bool is_symlink() const { return S_ISLNK(now.attributes.mode); }
  Inode* child(std::string_view name) const;
  // The top of a directory's mount.
  const Inode& mount() const { return is_mount_point || parent == this ? *this : parent->mount(); }
  struct stat status() const;
  // Its status has changed, or its content too.
  void touch();
  void modify();
  void write(size_t offset, std::string_view bytes);
  void resize(size_t size);
};

// Where a name is or could be.
struct Slot {
  Inode* directory = nullptr;
  std::string name;
  bool operator==(const Slot&) const = default;
};

class SimulatedDisk {
 public:
  SimulatedDisk();
  SimulatedDisk(const SimulatedDisk&) = delete;
  SimulatedDisk& operator=(const SimulatedDisk&) = delete;

  Inode& root() { return inodes_.front(); }
  Inode& inode(ino_t number) { return inodes_.at(number - 1); }
  Inode& create(const Slot& slot, mode_t mode, std::string_view link_target = {});
  void link(Inode& inode, const Slot& slot);
  void unlink(const Slot& slot);
  // Replaces what is at `to`.
  void rename(const Slot& from, const Slot& to);

  void sync(Inode& inode);
  void sync_all();
  // The bytes that the calling process has written and not synced fail to reach the disk.
  void fail_to_write_back();
  // Each change that was not synced is kept, dropped or torn. No process may have anything open.
  void lose_power(Dice& dice);

 private:
  // Takes `inode` from one slot, puts it in another, or both.
  struct Change {
    Inode* inode = nullptr;
    Slot from;
    Slot to;

    bool rests_on(const Change& earlier) const;
    void apply(Inode::State Inode::*state) const;
  };

  void make(const Change& change);
  void commit(std::vector<bool> chosen);

  std::deque<Inode> inodes_;
  std::vector<Change> unsynced_;
};

}  // namespace rehome::sim
