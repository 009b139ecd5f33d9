#include "plugins/runtimes/runtime-process/supervisor/app_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "sdk/cpp/base/time.h"

namespace rehome::runtime {
namespace {

constexpr off_t size_limit = off_t{8} << 20U;

}  // namespace

void AppLog::append(std::string_view bytes) {
  struct stat found {};
  if (::fstat(fd_.get(), &found) != 0 || found.st_nlink == 0) {
    open();
    ::fstat(fd_.get(), &found);
  }
  if (found.st_size + std::ssize(bytes) > size_limit) rotate();
  std::ignore = ::write(fd_.get(), bytes.data(), bytes.size());
  line_is_open_ = !bytes.ends_with('\n');
}

void AppLog::note(std::string_view message) {
  append(text("{}{} rehome: {}\n", line_is_open_ ? "\n" : "", Time::now(), message));
}

void AppLog::open() {
  fd_ = Fd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, private_file));
}

void AppLog::rotate() {
  std::rename(path_.c_str(), (path_.native() + ".1").c_str());
  open();
  // Still full if it could not be renamed.
  std::ignore = ::ftruncate(fd_.get(), 0);
}

}  // namespace rehome::runtime
