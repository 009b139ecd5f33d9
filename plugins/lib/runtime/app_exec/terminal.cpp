#include "plugins/lib/runtime/app_exec/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace rehome::runtime {

TerminalRelay::~TerminalRelay() {
  if (is_raw_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &settings_);
}

Status TerminalRelay::open(uid_t owner) {
  for (const int stream : {STDIN_FILENO, STDERR_FILENO, STDOUT_FILENO}) {
    if (::isatty(stream) != 0) outer_ = stream;
  }
  if (outer_ < 0) return {};
  master_ = Fd(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  if (master_ && ::unlockpt(master_.get()) == 0)
    slave_ = Fd(::ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!slave_ || ::tcgetattr(outer_, &settings_) != 0) return os_error(errno, "cannot make", "a terminal");
  // So that the command can open it again by name. Most commands do not need to.
  std::ignore = ::fchown(slave_.get(), owner, static_cast<gid_t>(-1));

  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  reads_keys_ = ::isatty(STDIN_FILENO) != 0 && (foreground <= 0 || foreground == ::getpgrp());
  // In a pipeline, other programs write to the terminal too, so it has to keep its settings.
  is_interactive_ = reads_keys_ && outer_ == STDOUT_FILENO;
  termios inner = settings_;
  if (!is_interactive_) {
    inner.c_lflag &= ~static_cast<tcflag_t>(ECHO);
    inner.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  }
  ::tcsetattr(slave_.get(), TCSANOW, &inner);
  copy_size();
  return {};
}

Status TerminalRelay::attach() const {
  if (!slave_) return {};
  if (::ioctl(slave_.get(), TIOCSCTTY, 0) != 0) return os_error(errno, "cannot take", "the terminal");
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::isatty(stream) != 0 && ::dup2(slave_.get(), stream) < 0)
      return os_error(errno, "cannot take", "the terminal");
  }
  return {};
}

void TerminalRelay::begin() {
  if (!is_interactive_) return;
  termios raw = settings_;
  ::cfmakeraw(&raw);
  is_raw_ = ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

std::array<pollfd, 2> TerminalRelay::watched() const {
  return {pollfd{reads_keys_ && typed_.empty() ? STDIN_FILENO : -1, POLLIN},
          pollfd{master_.get(), static_cast<short>(typed_.empty() ? POLLIN : POLLIN | POLLOUT)}};
}

void TerminalRelay::relay(const std::array<pollfd, 2>& ready) {
  if (ready[0].revents != 0) {
    std::array<char, 4096> keys{};
    const ssize_t got = ::read(STDIN_FILENO, keys.data(), keys.size());
    if (got > 0) {
      typed_.assign(keys.data(), static_cast<size_t>(got));
    } else if (got == 0 || errno != EAGAIN) {
      typed_.assign(1, static_cast<char>(settings_.c_cc[VEOF]));
      reads_keys_ = got == 0 && (ready[0].revents & POLLHUP) == 0;
    }
  }
  if (!typed_.empty()) {
    const ssize_t taken = ::write(master_.get(), typed_.data(), typed_.size());
    if (taken > 0) typed_.erase(0, static_cast<size_t>(taken));
  }
  if (ready[1].revents != 0) copy_output();
}

bool TerminalRelay::copy_output() {
  std::array<char, 16384> chunk{};
  const ssize_t got = ::read(master_.get(), chunk.data(), chunk.size());
  if (got <= 0) return false;
  for (std::string_view left(chunk.data(), static_cast<size_t>(got)); !left.empty();) {
    const ssize_t written = ::write(outer_, left.data(), left.size());
    if (written < 0 && errno != EAGAIN) break;
    if (pollfd room{outer_, POLLOUT}; written < 0) ::poll(&room, 1, -1);
    if (written > 0) left.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

void TerminalRelay::drain() {
  // A bound, because another of the tenant's processes may have opened the terminal and go on writing.
  constexpr int most_chunks = 64;
  for (int chunks = 0; master_ && chunks < most_chunks; ++chunks) {
    if (!copy_output()) return;
  }
}

void TerminalRelay::copy_size() const {
  if (winsize size{}; master_ && ::ioctl(outer_, TIOCGWINSZ, &size) == 0)
    ::ioctl(master_.get(), TIOCSWINSZ, &size);
}

}  // namespace rehome::runtime
