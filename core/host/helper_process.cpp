#include "core/host/helper_process.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace rehome {
namespace {

constexpr size_t longest_line = 4096;
constexpr int lines_a_minute = 200;

// How long a plugin has to answer a cancellation before it is killed.
constexpr Duration grace = 500ms;
constexpr int cancel_check_ms = 20;
// The most bytes of output and messages in one request. Bytes of the call's streams do not count.
constexpr int64_t flood_limit = int64_t{16} << 20U;
constexpr size_t chunk_size = size_t{64} << 10U;

bool has_exited(const Fd& process, Duration timeout) {
  pollfd watched{process.get(), POLLIN};
  return TEMP_FAILURE_RETRY(::poll(&watched, 1, static_cast<int>(timeout.count()))) > 0;
}

Result<Value> read_for_helper(const Streams& streams, int64_t capacity) {
  if (!streams.read) return failure(Code::invalid, "the call has no input");
  std::string bytes(std::min(static_cast<size_t>(capacity), chunk_size), '\0');
  bytes.resize(TRY(streams.read(bytes)));
  return Value::string(std::move(bytes));
}

Result<Value> write_for_helper(const Streams& streams, std::string_view bytes) {
  if (!streams.write) return failure(Code::invalid, "the call has no output");
  TRY(streams.write(bytes));
  return {};
}

}  // namespace

void HelperLogRelay::log(const HostServices& services, Level level, std::string_view line) {
  if (minute_.passed()) {
    minute_ = Deadline(1min);
    lines_ = 0;
  }
  if (lines_ > lines_a_minute) return;
  if (++lines_ > lines_a_minute) {
    services.log(Level::warning,
                 text("{} says too much; the rest of this minute's lines are left out", source_));
  } else {
    services.log(level, text("{}: {}", source_, line.size() > longest_line ? "(an overlong line)" : line));
  }
}

void HelperLogRelay::take(const HostServices& services, std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t end = bytes.find('\n');
    line_ += bytes.substr(0, std::min(end, longest_line + 1 - line_.size()));
    if (end == std::string_view::npos) return;
    finish(services);
    bytes.remove_prefix(end + 1);
  }
}

void HelperLogRelay::finish(const HostServices& services) {
  if (!line_.empty()) log(services, Level::info, line_);
  line_.clear();
}

Result<std::unique_ptr<HelperProcess>> HelperProcess::launch(const Path& plugin_dir,
                                                             const std::string& subject,
                                                             const Variables& environment, int library) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return os_error(errno, "cannot make a socket for", subject);
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  Pipe output = TRY(Pipe::make());
  const int errors = output.writer.get();
  Child child =
      TRY(spawn({.arguments = {plugin_dir / "plugin-helper", helper_protocol}, .environment = environment},
                {theirs.get(), library >= 0 ? library : errors, errors}));
  Fd process = open_process(child.pid());
  if (!process) return os_error(errno, "cannot watch", subject);
  return std::make_unique<HelperProcess>(subject, std::move(child), std::move(process), std::move(ours),
                                         std::move(output.reader));
}

HelperProcess::HelperProcess(std::string subject, Child child, Fd process, Fd socket, Fd output)
    : subject_(std::move(subject)),
      child_(std::move(child)),
      process_(std::move(process)),
      channel_(std::move(socket)),
      pipe_(std::move(output)),
      output_(subject_) {}

bool HelperProcess::is_alive() const { return child_ && !has_exited(process_, 0ms); }

std::optional<int> HelperProcess::end() {
  if (!child_) return std::nullopt;
  // Only the helper's supervisor process can find all the others. So ask it to end, and kill it only if it is
  // stuck.
  ::kill(child_->pid(), SIGTERM);
  ::kill(child_->pid(), SIGCONT);
  const std::optional<int> status = has_exited(process_, 10s) ? child_->wait().value_or(-1) : -1;
  child_.reset();
  return status;
}

Failure HelperProcess::kill_and_fail(Code code, std::string_view how, std::string cause) {
  end();
  return Failure(Error{Outcome::unknown, code, text("{} {}", subject_, how), std::move(cause)});
}

Result<Value> HelperProcess::ask(const HostServices& services, HelperMessage request,
                                 const Streams& streams) {
  request.time_left = services.time_left();
  request.has_input = static_cast<bool>(streams.read);
  request.has_output = static_cast<bool>(streams.write);
  if (const Status queued = channel_.queue(request); !queued)
    return caused_by(failure(Code::invalid, "the call is too large for {}", subject_), queued.error().reason);
  const Result<HelperMessage> answer = await_answer(services, streams);
  relay_output(services);
  output_.finish(services);
  if (!answer) return Failure(answer.error());
  return answer->result();
}

Result<HelperMessage> HelperProcess::await_answer(const HostServices& services, const Streams& streams) {
  constexpr int signalled = 128;
  int64_t limit = channel_.bytes_received() + bytes_printed_ + flood_limit;
  std::optional<Deadline> kill_at;
  while (true) {
    channel_.flush();
    relay_output(services);
    Result<std::optional<HelperMessage>> message = channel_.receive();
    if (failed_with(message, Code::not_found)) {
      const int status = end().value_or(-1);
      return kill_and_fail(
          Code::unavailable, "crashed",
          status > signalled ? text("signal {}", status - signalled) : text("exit status {}", status));
    }
    if (!message)
      return kill_and_fail(Code::corrupt, "sent nonsense, and was killed", message.error().reason);
    if (*message && (*message)->verb == HelperVerb::answer) return std::move(**message);
    if (*message) {
      TRY(serve(services, **message, streams));
      if ((*message)->verb != HelperVerb::log)
        limit = channel_.bytes_received() + bytes_printed_ + flood_limit;
    } else {
      std::array watched{pollfd{channel_.fd(), channel_.events()}, pollfd{pipe_.get(), POLLIN}};
      ::poll(watched.data(), watched.size(), cancel_check_ms);
    }

    if (channel_.bytes_received() + bytes_printed_ > limit)
      return kill_and_fail(Code::unavailable, "flooded its output, and was killed");
    if (kill_at && kill_at->passed())
      return kill_and_fail(Code::cancelled, "did not answer in time, and was killed");
    if (!kill_at && services.time_left() == 0ms) {
      kill_at.emplace(grace);
      TRY(channel_.queue({.verb = HelperVerb::cancel}));
    }
  }
}

Status HelperProcess::serve(const HostServices& services, const HelperMessage& message,
                            const Streams& streams) {
  if (message.verb == HelperVerb::log) {
    output_.log(services, message.level, message.body.as_string());
    return {};
  }
  // A helper that keeps asking and never reads would fill this process's memory with answers.
  const bool is_stream = message.verb == HelperVerb::read || message.verb == HelperVerb::write;
  channel_.flush();
  if (!is_stream || channel_.has_unsent())
    return kill_and_fail(Code::corrupt, "sent nonsense, and was killed");
  return channel_.queue(HelperMessage::answer(message.verb == HelperVerb::read
                                                  ? read_for_helper(streams, message.body.as_int())
                                                  : write_for_helper(streams, message.body.as_string())));
}

void HelperProcess::relay_output(const HostServices& services) {
  if (!pipe_) return;
  std::string chunk(chunk_size, '\0');
  const ssize_t got = ::read(pipe_.get(), chunk.data(), chunk.size());
  if (got == 0) pipe_ = Fd();
  if (got <= 0) return;
  bytes_printed_ += got;
  output_.take(services, std::string_view(chunk).substr(0, static_cast<size_t>(got)));
}

}  // namespace rehome
