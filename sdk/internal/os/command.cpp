#include "sdk/internal/os/command.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "sdk/internal/os/spawn.h"

namespace rehome {
namespace {

constexpr Duration cancel_check_interval = 20ms;

// Unlike a pipe, a file in memory can neither block this process nor raise SIGPIPE in it.
Result<File> file_holding(std::string_view bytes) {
  Fd fd(::memfd_create("input", MFD_CLOEXEC));
  if (!fd) return os_error(errno, "cannot make", "a command's input");
  File file(std::move(fd), "a command's input");
  TRY(file.write_at(0, bytes));
  return file;
}

// Takes what one pipe can hold at most, so that a writer that never stops cannot keep the caller here.
void collect(Fd& reader, std::string& bytes, size_t limit) {
  std::array<char, 16384> chunk{};
  for (ssize_t left = reader ? ::fcntl(reader.get(), F_GETPIPE_SZ) : 0; left > 0;) {
    const ssize_t got = ::read(reader.get(), chunk.data(), chunk.size());
    if (got == 0) reader = Fd();
    if (got <= 0) return;
    bytes.append(chunk.data(), std::min(static_cast<size_t>(got), limit - bytes.size()));
    left -= got;
  }
}

Failure cut_short(Code code, std::string reason) {
  return Failure(Error{Outcome::unknown, code, std::move(reason)});
}

}  // namespace

Result<Finished> run_command(const Command& command) {
  const Deadline deadline(command.timeout);
  const File input = TRY(file_holding(command.input));
  Pipe output = TRY(Pipe::make_for(command.user));
  Pipe errors = TRY(Pipe::make_for(command.user));
  Child child = TRY(spawn(command, {input.fd(), output.writer.get(), errors.writer.get()}));
  output.writer = Fd();
  errors.writer = Fd();
  const std::string& program = command.arguments.front();
  const Fd process = open_process(child.pid());
  if (!process) return cut_short(Code::unavailable, text("cannot watch {}, so it was killed", program));

  Finished finished;
  while (true) {
    std::array watched{pollfd{process.get(), POLLIN}, pollfd{output.reader.get(), POLLIN},
                       pollfd{errors.reader.get(), POLLIN}};
    ::poll(watched.data(), watched.size(),
           static_cast<int>(std::min(deadline.left(), cancel_check_interval).count()));
    collect(output.reader, finished.output, command.output_limit);
    collect(errors.reader, finished.errors, command.output_limit);
    if (watched.front().revents != 0) break;
    if (command.cancelled && command.cancelled()) {
      return cut_short(Code::cancelled, text("{} was interrupted before it finished", program));
    }
    if (deadline.passed()) {
      return cut_short(Code::unavailable, text("{} did not finish within {}, and was killed", program,
                                               format_duration(command.timeout)));
    }
  }
  finished.exit_status = TRY(child.wait());
  return finished;
}

}  // namespace rehome
