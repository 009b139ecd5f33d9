#include "plugins/runtimes/runtime-process/launch.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "plugins/lib/process/helper_program.h"
#include "plugins/runtimes/runtime-process/channel.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/internal/os/spawn.h"

namespace rehome::runtime {
namespace {

constexpr const char* supervisor_name = "app-supervisor";
constexpr timeval answer_timeout{.tv_sec = 30};
constexpr Duration withdrawal_timeout = 1s;

// Far above any limit that someone would set.
int64_t random_mark() {
  constexpr int64_t least = int64_t{1} << 61U;
  int64_t bits = 0;
  std::memcpy(&bits, random_bytes(sizeof bits).data(), sizeof bits);
  return least | (bits & (least - 1));
}

Result<Channel> start_supervisor(const Instance& instance) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return os_error(errno, "cannot make a socket for", supervisor_name);
  }
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(ours.get(), SOL_SOCKET, option, &answer_timeout, sizeof answer_timeout);
  }
  const File nowhere = TRY(File::open("/dev/null", O_RDWR));
  // The host is there for whoever reads `ps`.
  const Command command{.arguments = {helper_program(supervisor_name), instance.host.str()},
                        .directory = "/",
                        .environment = Variables()};
  Child child = TRY(spawn(command, {theirs.get(), nowhere.fd(), nowhere.fd()}));
  // It leaves the work to a child and exits at once, so this process has nothing to reap later.
  if (TRY(child.wait()) != 0)
    return waiting(Code::unavailable, "{} could not start", command.arguments.front());
  return Channel(std::move(ours));
}

Result<std::optional<Reply>> exchange(const Channel& channel, const auto& message) {
  TRY(channel.send(message));
  std::optional<Reply> reply = TRY(channel.receive<Reply>());
  if (reply && reply->outcome != Outcome::ok) {
    return Failure(Error{reply->outcome, reply->code, reply->reason, reply->cause});
  }
  return reply;
}

Status record_and_release(Context& context, const Instance& instance, const Tree& tree,
                          const Channel& channel) {
  TRY(context.fault_point("runtime-process.forked"));
  TRY(record_tree(instance, tree));
  TRY(context.fault_point("runtime-process.recorded"));
  TRY(exchange(channel, Go()));
  return {};
}

}  // namespace

Result<Tree> launch(Context& context, const Instance& instance, const Command& command) {
  const std::string boot = TRY(boot_id());
  const Order order{.version = channel_version,
                    .arguments = command.arguments,
                    .environment = *command.environment,
                    .directory = command.directory,
                    .user = instance.app.user,
                    .log = log_file(instance),
                    .stop_timeout = instance.app.stop_timeout,
                    .mark = random_mark()};
  Channel channel = TRY(start_supervisor(instance));
  const std::optional<Reply> ready = TRY(exchange(channel, order));
  if (!ready)
    return waiting(Code::unavailable, "the supervisor of {} ended before the app began", instance.host);

  Tree tree{.boot = boot, .supervisor = ready->supervisor, .main = ready->main, .mark = order.mark};
  const Status released = record_and_release(context, instance, tree, channel);
  if (released) return tree;
  // Until it has withdrawn, the process that was to become the app would pass for it.
  channel.close();
  if (const auto supervisor = TRY(ProcessHandle::open(tree.supervisor)))
    supervisor->await_exit(withdrawal_timeout);
  return Failure(released.error());
}

}  // namespace rehome::runtime
