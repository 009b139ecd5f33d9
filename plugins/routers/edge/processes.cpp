#include "plugins/routers/edge/processes.h"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/os/process.h"

namespace rehome::edge {
namespace {

constexpr Duration answer_timeout = 10s;

Status kill_other_side(const Fd& socket) {
  ucred other{};
  socklen_t size = sizeof other;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &other, &size) != 0)
    return os_error(errno, "cannot identify", "the edge");
  const std::optional<Process> process = TRY(find_process(other.pid));
  const std::optional<ProcessHandle> handle = process ? TRY(ProcessHandle::open(process->id)) : std::nullopt;
  if (!handle) return {};
  handle->signal(SIGKILL);
  if (handle->await_exit(answer_timeout)) return {};
  return waiting(Code::unavailable, "the edge, process {}, neither answers nor ends", other.pid);
}

}  // namespace

Path EdgeProcesses::folder_of(const Setup& setup) { return Disk(setup.box.data_dir).daemons() / setup.name; }

Result<EdgeProcesses> EdgeProcesses::open(const Path& folder) {
  EdgeProcesses processes(folder);
  if (!TRY(is_present(folder))) return processes;
  processes.lock_.emplace(TRY(FileLock::take(folder / "lock")));
  for (const std::string& name : TRY(list_directory(folder))) {
    if (name.ends_with(".sock")) processes.sockets_.push_back(folder / name);
  }
  return processes;
}

Result<Path> EdgeProcesses::spawn(const Path& program, const std::string& user) {
  const int64_t last = sockets_.empty() ? 0 : parse_digits(sockets_.back().stem().native()).value_or(0);
  const Path socket = folder_ / text("{:010}.sock", last + 1);
  // The agent's environment may hold secrets.
  const Finished forked =
      TRY(run_command({.arguments = {program, socket, user}, .directory = "/", .environment = Variables()}));
  if (forked.exit_status != 0)
    return waiting(Code::unavailable, "the edge cannot start: {}", trim(forked.errors));
  return sockets_.emplace_back(socket);
}

Result<std::optional<Value>> EdgeProcesses::exchange(const Path& socket, const ControlRequest& request,
                                                     std::vector<Fd>* descriptors) {
  const Result<Fd> connection = connect_to(socket, answer_timeout);
  if (failed_with(connection, Code::not_found)) {
    ::unlink(socket.c_str());
    return std::nullopt;
  }
  if (!connection) return Failure(connection.error());
  Parcel sent{to_json(encode(request))};
  if (descriptors != nullptr) sent.descriptors = std::move(*descriptors);
  Result<Parcel> received =
      send_parcel(*connection, sent).and_then([&] { return receive_parcel(*connection); });
  // A process that has ended leaves an empty or broken answer.
  const Result<ControlReply> reply =
      parse_json(received ? received->bytes : "").and_then(decode<ControlReply>);
  if (!reply) {
    TRY(kill_other_side(*connection));
    return std::nullopt;
  }
  if (!reply->error.empty())
    return failure(Code::invalid, "the edge refuses `{}`: {}", request.verb, reply->error);
  if (descriptors != nullptr) *descriptors = std::move(received->descriptors);
  return reply->answer;
}

Result<std::optional<EdgeProcesses::Current>> EdgeProcesses::current() const {
  for (size_t left = sockets_.size(); left > 0; --left) {
    const Path& socket = sockets_[left - 1];
    const std::optional<EdgeStatus> status = TRY(ask(socket, verbs::status, {}));
    if (status && status->accepting) return Current{socket, *status};
  }
  return std::nullopt;
}

}  // namespace rehome::edge
