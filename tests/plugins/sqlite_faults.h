// Injects an I/O error into one of the system calls that SQLite makes in this process.
#pragma once

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

namespace rehome::testing {

// While it exists, one of SQLite's opens or reads fails with EIO. Only one may exist at a time.
class SqliteFault {
 public:
  // `passing` is the number of opens and reads that succeed before the failure.
  explicit SqliteFault(int passing) {
    left = passing;
    replace(
        "pread64", +[](int descriptor, void* buffer, size_t size, off_t offset) {
          return strikes() ? ssize_t{-1} : ::pread(descriptor, buffer, size, offset);
        });
    replace(
        "open",
        +[](const char* path, int flags, int mode) { return strikes() ? -1 : ::open(path, flags, mode); });
  }
  SqliteFault(const SqliteFault&) = delete;
  SqliteFault& operator=(const SqliteFault&) = delete;
  ~SqliteFault() { files_->xSetSystemCall(files_, nullptr, nullptr); }

  static bool has_struck() { return left < 0; }

 private:
  static bool strikes() {
    if (left-- != 0) return false;
    errno = EIO;
    return true;
  }
  template <class Function>
  void replace(const char* name, Function* with) {
    files_->xSetSystemCall(files_, name, reinterpret_cast<sqlite3_syscall_ptr>(with));
  }

  static inline std::atomic<int> left = 0;
  sqlite3_vfs* files_ = sqlite3_vfs_find(nullptr);
};

}  // namespace rehome::testing
