#include "core/host/helper/worker.h"

#include <poll.h>
#include <unistd.h>

#include <cstdio>

#include "core/host/description.h"
#include "core/host/helper_channel.h"
#include "core/host/library.h"
#include "core/host/resident.h"
#include "sdk/internal/os/command.h"

namespace rehome {
namespace {

// The way to the host. A plugin may use it from any of its threads.
class HostLine {
 public:
  explicit HostLine(Fd socket) : channel_(std::move(socket)) {}

  HelperMessage next_request() {
    const std::lock_guard lock(mutex_);
    HelperMessage request = await();
    deadline_ = Deadline(request.time_left);
    return request;
  }

  Duration time_left() {
    if (is_a_fork()) return deadline_.left();
    const std::lock_guard lock(mutex_);
    take();
    return deadline_.left();
  }

  Status tell(const HelperMessage& message) {
    if (is_a_fork()) return {};
    const std::lock_guard lock(mutex_);
    return send(message);
  }

  Result<Value> ask(const HelperMessage& message) {
    if (is_a_fork()) return failure(Code::forbidden, "a forked process cannot reach the host");
    const std::lock_guard lock(mutex_);
    TRY(send(message));
    return await().result();
  }

  // Two processes on one socket would garble it.
  bool is_a_fork() const { return ::getpid() != owner_; }

 private:
  void wait_for(short events) const {
    pollfd watched{channel_.fd(), events};
    ::poll(&watched, 1, -1);
  }

  Status send(const HelperMessage& message) {
    TRY(channel_.queue(message));
    for (channel_.flush(); channel_.has_unsent(); channel_.flush()) wait_for(POLLOUT);
    return {};
  }

  // The next message that has come, other than a cancellation.
  std::optional<HelperMessage> take() {
    Result<std::optional<HelperMessage>> message = channel_.receive();
    if (!message) ::_exit(EXIT_FAILURE);
    if (!*message || (*message)->verb != HelperVerb::cancel) return std::move(*message);
    deadline_ = Deadline();
    return std::nullopt;
  }

  HelperMessage await() {
    while (true) {
      if (std::optional<HelperMessage> message = take()) return std::move(*message);
      wait_for(POLLIN);
    }
  }

  pid_t owner_ = ::getpid();
  std::mutex mutex_;
  HelperChannel channel_;
  Deadline deadline_;
};

Streams streams_for(const HelperMessage& request, HostLine& host) {
  constexpr size_t largest_piece = size_t{1} << 20U;
  Streams streams;
  if (request.has_input) {
    streams.read = [&host](std::span<char> buffer) -> Result<size_t> {
      const Value capacity = Value::integer(static_cast<int64_t>(buffer.size()));
      return TRY(host.ask({.verb = HelperVerb::read, .body = capacity}))
          .as_string()
          .copy(buffer.data(), buffer.size());
    };
  }
  if (request.has_output) {
    streams.write = [&host](std::string_view bytes) -> Status {
      for (size_t at = 0; at < bytes.size(); at += largest_piece)
        TRY(host.ask({.verb = HelperVerb::write,
                      .body = Value::string(std::string(bytes.substr(at, largest_piece)))}));
      return {};
    };
  }
  return streams;
}

class Worker {
 public:
  Worker(Fd socket, int library) : host_(std::move(socket)), library_(library) {}

  void serve() {
    for (HelperVerb last{}; last != HelperVerb::stop;) {
      const HelperMessage request = host_.next_request();
      last = request.verb;
      const HelperMessage answer = HelperMessage::answer(handle(request));
      if (host_.is_a_fork()) return;
      std::fflush(stdout);
      if (const Status told = host_.tell(answer); !told) {
        const Failure refused = failure(Code::invalid, "the answer to {} is too large", request.name);
        std::ignore = host_.tell(HelperMessage::answer(caused_by(refused, told.error().reason)));
      }
    }
  }

 private:
  Result<Value> handle(const HelperMessage& request) {
    switch (request.verb) {
      case HelperVerb::load:
        plugin_ = TRY(load_by_name(
            TRY(decode<std::optional<Path>>(request.body)).value_or(name_of_descriptor(library_))));
        description_ = TRY(describe(plugin_));
        return encode(description_);
      case HelperVerb::fit:
        return encode(TRY(fit_config(TRY(decode<ResolvedConfig>(request.body)), description_.schema)));
      case HelperVerb::start:
        resident_ = TRY(Resident::start(*plugin_, services_, request.body));
        return {};
      case HelperVerb::call:
        return resident_->call(services_, request.name, request.body, streams_for(request, host_));
      case HelperVerb::script:
        return run(TRY(decode<ScriptRequest>(request.body)), request.time_left);
      default:
        resident_.reset();
        return {};
    }
  }

  Result<Value> run(const ScriptRequest& script, Duration timeout) {
    // The host's cancellation at the deadline is not to pass for an interruption.
    const Deadline nearly_over(timeout - 100ms);
    const Finished finished =
        TRY(run_command({.arguments = script.command,
                         .input = script.input,
                         .timeout = timeout,
                         .output_limit = static_cast<size_t>(script.output_limit),
                         .cancelled = [&] { return !nearly_over.passed() && host_.time_left() == 0ms; }}));
    return encode(ScriptAnswer{finished.exit_status, finished.output, finished.errors});
  }

  void log(Level level, std::string_view line) {
    // One that is too large to send would be left out in any case.
    std::ignore =
        host_.tell({.verb = HelperVerb::log, .body = Value::string(std::string(line)), .level = level});
  }

  HostLine host_;
  int library_;
  Services services_{.time_left = [this] { return host_.time_left(); },
                     .log = [this](Level level, std::string_view line) { log(level, line); }};
  const rehome_plugin* plugin_ = nullptr;
  Description description_;
  std::unique_ptr<Resident> resident_;
};

}  // namespace

void serve_host(Fd socket, int library) {
  // Never destroyed: a process that the plugin forked may come back here, and must not stop the plugin.
  static Worker& worker = *new Worker(std::move(socket), library);
  worker.serve();
}

}  // namespace rehome
