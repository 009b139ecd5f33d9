// What a simulated process has open, and its locks.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tests/sim/machine/disk.h"

namespace rehome::sim {

// Each can fail in all the ways of those before it.
enum class FileOperation { read, change, grow };

// An open file description. Duplicates of a descriptor share it.
struct OpenFile {
  Inode* inode = nullptr;
  int flags = 0;
  size_t offset = 0;
};

// The lock of another owner's that is in the way, if there is one.
std::optional<RangeLock> lock_in_the_way(const Inode& inode, const RangeLock& wanted);
// Gives up whatever `range.owner` holds in that range.
void unlock(Inode& inode, const RangeLock& range);

// Its address is the owner of the process's POSIX locks.
class Descriptors {
 public:
  // Lower numbers are real.
  static constexpr int first = 1 << 20;

  int add(std::shared_ptr<OpenFile> file);
  // Null for a number that is not open.
  std::shared_ptr<OpenFile> find(int number) const;
  void close(int number);
  void close_all();

 private:
  std::vector<std::shared_ptr<OpenFile>> files_;
};

}  // namespace rehome::sim
