// plugin-helper, the program in which isolated plugins and scripts run. HelperProcess launches it with three
// descriptors: a socket to the host (0), the library to load (1), and a pipe for its output (2).
//
// It is two processes. The worker answers the host's requests and runs the plugin's code. Its parent, the
// supervisor, runs no plugin code, and makes sure that no process outlives the helper.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "core/host/description.h"
#include "core/host/helper_channel.h"
#include "core/host/library.h"
#include "core/host/running_plugin.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/internal/os/process.h"

namespace rehome {
namespace {

// The worker's connection to the host. A plugin may use it from any of its threads. The process exits if the
// host has gone.
class HostConnection {
 public:
  explicit HostConnection(Fd socket) : channel_(std::move(socket)) {}

  HelperMessage next_request() {
    const Lock lock(mutex_);
    HelperMessage request = await();
    deadline_ = Deadline(request.time_left);
    return request;
  }

  Duration time_left() {
    if (is_a_fork()) return deadline_.left();
    const Lock lock(mutex_);
    take();
    return deadline_.left();
  }

  Status notify(const HelperMessage& message) {
    if (is_a_fork()) return {};
    const Lock lock(mutex_);
    return send(message);
  }

  Result<Value> ask(const HelperMessage& message) {
    if (is_a_fork()) return failure(Code::forbidden, "a forked process cannot reach the host");
    const Lock lock(mutex_);
    TRY(send(message));
    return await().result();
  }

  // Returns true in a process that the plugin forked. It must not use the socket, or messages would be
  // garbled.
  bool is_a_fork() const { return ::getpid() != owner_; }

 private:
  void wait_for(short events) const REQUIRES(mutex_) {
    pollfd watched{channel_.fd(), events};
    ::poll(&watched, 1, -1);
  }

  Status send(const HelperMessage& message) REQUIRES(mutex_) {
    TRY(channel_.queue(message));
    for (channel_.flush(); channel_.has_unsent(); channel_.flush()) wait_for(POLLOUT);
    return {};
  }

  // Returns the next message if one has arrived. A cancellation is not returned, but ends the deadline.
  std::optional<HelperMessage> take() REQUIRES(mutex_) {
    Result<std::optional<HelperMessage>> message = channel_.receive();
    if (!message) ::_exit(EXIT_FAILURE);
    if (!*message || (*message)->verb != HelperVerb::cancel) return std::move(*message);
    deadline_ = Deadline();
    return std::nullopt;
  }

  HelperMessage await() REQUIRES(mutex_) {
    while (true) {
      if (std::optional<HelperMessage> message = take()) return std::move(*message);
      wait_for(POLLIN);
    }
  }

  pid_t owner_ = ::getpid();
  Mutex mutex_;
  HelperChannel channel_ GUARDED_BY(mutex_);
  // Guarded by mutex_, except in a forked process, where the mutex may have been copied while it was held.
  Deadline deadline_;
};

Streams streams_for(const HelperMessage& request, HostConnection& host) {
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

// Answers the host's requests until it is told to stop.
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
      if (const Status sent = host_.notify(answer); !sent) {
        const Failure refused = failure(Code::invalid, "the answer to {} is too large", request.name);
        std::ignore = host_.notify(HelperMessage::answer(caused_by(refused, sent.error().reason)));
      }
    }
  }

 private:
  Result<Value> handle(const HelperMessage& request) {
    switch (request.verb) {
      case HelperVerb::load:
        plugin_ = TRY(
            load_by_name(TRY(decode<std::optional<Path>>(request.body)).value_or(descriptor_path(library_))));
        description_ = TRY(describe(plugin_));
        return encode(description_);
      case HelperVerb::fit:
        return encode(
            TRY(check_plugin_config(TRY(decode<ResolvedConfig>(request.body)), description_.schema)));
      case HelperVerb::start:
        running_ = TRY(InProcessPlugin::start(*plugin_, services_, request.body));
        return {};
      case HelperVerb::call:
        return running_->call(services_, request.name.c_str(), request.body, streams_for(request, host_));
      case HelperVerb::script:
        return run(TRY(decode<ScriptRequest>(request.body)), request.time_left);
      default:
        running_.reset();
        return {};
    }
  }

  Result<Value> run(const ScriptRequest& script, Duration timeout) {
    // The host also cancels when the deadline passes. That must be reported as a timeout, not an
    // interruption.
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
    // A line that is too large to send would be left out of the log anyway.
    std::ignore =
        host_.notify({.verb = HelperVerb::log, .body = Value::string(std::string(line)), .level = level});
  }

  HostConnection host_;
  int library_;
  HostServices services_{.time_left = [this] { return host_.time_left(); },
                         .log = [this](Level level, std::string_view line) { log(level, line); }};
  const rehome_plugin* plugin_ = nullptr;
  Description description_;
  std::unique_ptr<InProcessPlugin> running_;
};

// A child's pid is not reused until it has been waited for, so this cannot hit an unrelated process.
void kill_with_group(pid_t child) {
  ::kill(-child, SIGKILL);
  ::kill(child, SIGKILL);
}

// This process is a subreaper, so it adopts orphans from any group or session. Each pass kills the children,
// and the next finds the ones that they left.
void kill_descendants() {
  while (true) {
    pid_t reaped = 1;
    while (reaped > 0) reaped = ::waitpid(-1, nullptr, WNOHANG | __WALL);
    if (reaped < 0) return;
    for (const pid_t child : child_processes()) kill_with_group(child);
    std::this_thread::sleep_for(1ms);
  }
}

// Reaps the orphans that have ended, but not the worker.
bool has_ended(pid_t worker) {
  while (true) {
    siginfo_t ended{};
    if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == worker) return true;
    if (ended.si_pid == 0) return false;
    ::waitpid(ended.si_pid, nullptr, 0);
  }
}

void await_end(const Fd& host, const Fd& signals, pid_t worker) {
  while (!has_ended(worker)) {
    std::array watched{pollfd{host.get(), POLLIN}, pollfd{signals.get(), POLLIN}};
    if (::poll(watched.data(), watched.size(), -1) < 0) continue;
    signalfd_siginfo signal{};
    if (watched[0].revents != 0 || ::read(signals.get(), &signal, sizeof signal) < 0) return;
    if (signal.ssi_signo == SIGTERM) return;
  }
}

// The supervisor. It runs `work` in a child, which gets descriptors 0 and 1. It kills every descendant when
// that child ends, when the host dies, or on SIGTERM. Returns the child's exit status, or 128 plus its
// signal.
int run_supervised(const std::function<int()>& work) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, &before);
  Fd signals(::signalfd(-1, &all, SFD_CLOEXEC));
  // Until now, the parent-death signal would kill this process with the host. Once it watches the host, it
  // must outlive the host in order to clean up.
  Fd host = open_process(::getppid());
  if (!signals || !host || ::prctl(PR_SET_PDEATHSIG, 0) != 0 || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
    return EXIT_FAILURE;

  const pid_t supervisor = ::getpid();
  const pid_t worker = ::fork();
  if (worker < 0) return EXIT_FAILURE;
  if (worker == 0) {
    signals = Fd();
    host = Fd();
    // The worker gets its own process group, so that a plugin that signals its group does not hit the
    // supervisor.
    if (::setsid() < 0 || ::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != supervisor)
      ::_exit(EXIT_FAILURE);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    ::_exit(work());
  }
  ::close(STDIN_FILENO);
  ::close(STDOUT_FILENO);

  await_end(host, signals, worker);
  kill_with_group(worker);
  int status = 0;
  ::waitpid(worker, &status, 0);
  kill_descendants();
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// Moves the socket and the library to other descriptors, so that the plugin has ordinary standard streams.
int run_worker() {
  constexpr int first_private_descriptor = 3;
  Fd socket(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, first_private_descriptor));
  const int library = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, first_private_descriptor);
  const Fd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!socket || library < 0 || ::dup2(nothing.get(), STDIN_FILENO) < 0 ||
      ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    return EXIT_FAILURE;
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  // The agent ignores SIGPIPE too, and a plugin should behave the same in both.
  std::signal(SIGPIPE, SIG_IGN);
  // Never destroyed: a process that the plugin forked may come back here, and must not stop the plugin.
  static Worker& worker = *new Worker(std::move(socket), library);
  worker.serve();
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace rehome

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == rehome::helper_protocol)
    return rehome::run_supervised(rehome::run_worker);
  std::fputs("only rehome of the same release runs this program; after an upgrade, restart the agent\n",
             stderr);
  return 2;
}
