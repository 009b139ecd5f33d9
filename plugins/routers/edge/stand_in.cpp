#include "plugins/routers/edge/stand_in.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "plugins/lib/process/open_files.h"
#include "plugins/lib/runtime/listening.h"
#include "plugins/routers/edge/address.h"
#include "sdk/internal/os/process.h"

namespace rehome::edge {
namespace {

// Returns a copy of the socket that `descriptor` was in `process`, or an empty Fd.
Fd copy_socket(const Process& process, const Descriptor& descriptor) {
  const Fd handle = open_process(static_cast<pid_t>(process.id.pid));
  Fd copy(static_cast<int>(::syscall(SYS_pidfd_getfd, handle.get(), descriptor.number, 0)));
  struct stat status {};
  const bool is_same =
      ::fstat(copy.get(), &status) == 0 && descriptor.target == text("socket:[{}]", status.st_ino);
  return is_same ? std::move(copy) : Fd();
}

// Takes the address of each wanted socket by its name, and returns the copies that it could make, by address.
Result<std::map<std::string, Fd>> copy_sockets(std::map<std::string, std::string> wanted) {
  std::map<std::string, Fd> copies;
  for (const Process& process : TRY(list_processes())) {
    if (wanted.empty()) break;
    for (const Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
      const auto found = wanted.find(each.target);
      Fd copy = found != wanted.end() ? copy_socket(process, each) : Fd();
      if (!copy) continue;
      copies.emplace(found->second, std::move(copy));
      wanted.erase(found);
    }
  }
  return copies;
}

// Only the current process gets the sockets. The others learn that the port is no longer the app's.
Status tell_stand_in(const EdgeProcesses& processes, const Path& current, const StandIn& stand_in,
                     std::map<std::string, Fd> sockets) {
  StandInSockets message{stand_in};
  for (const Path& socket : processes.sockets()) {
    if (socket != current) TRY(processes.ask(socket, verbs::stand_in, message));
  }
  std::vector<Fd> descriptors;
  for (auto& [address, socket] : sockets) {
    message.listeners.push_back(address);
    descriptors.push_back(std::move(socket));
  }
  TRY(processes.ask(current, verbs::stand_in, message, &descriptors));
  return {};
}

}  // namespace

Status prepare_stand_in(const Path& folder, const MoveMoment& moment) {
  std::map<std::string, std::string> listening = TRY(runtime::listening_addresses(moment.port));
  StandIn stand_in{moment.host, moment.app, moment.port};
  for (auto& [name, address] : listening) {
    address = Endpoint{ip_text(ip_from_bytes(address)), static_cast<uint16_t>(moment.port)}.str();
    if (std::ranges::count(stand_in.addresses, address) == 0) stand_in.addresses.push_back(address);
  }
  const EdgeProcesses processes = TRY(EdgeProcesses::open(folder));
  const std::optional<EdgeProcesses::Current> current = TRY(processes.current());
  if (!current || listening.empty()) return {};
  // The sockets may be the edge's own, if the call is repeated after the stop.
  const auto has_port = [&](const StandIn& each) { return each.active && each.port == moment.port; };
  if (std::ranges::any_of(current->status.stand_ins, has_port)) return {};
  return tell_stand_in(processes, current->socket, stand_in, TRY(copy_sockets(listening)));
}

Status begin_stand_in(const Path& folder, const HostName& host) {
  const EdgeProcesses processes = TRY(EdgeProcesses::open(folder));
  std::optional<EdgeProcesses::Current> current = TRY(processes.current());
  if (!current) return {};
  const auto prepared = std::ranges::find(current->status.stand_ins, host, &StandIn::host);
  if (prepared == current->status.stand_ins.end()) return {};
  prepared->active = true;
  TRY(tell_stand_in(processes, current->socket, *prepared, {}));
  current = TRY(processes.current());
  return current ? bind_stand_ins(processes, *current) : Status();
}

Status bind_stand_ins(const EdgeProcesses& processes, const EdgeProcesses::Current& current) {
  Status all;
  for (const StandIn& stand_in : current.status.stand_ins) {
    const auto is_v4 = [](const std::string& address) { return !address.starts_with('['); };
    std::map<std::string, Fd> sockets;
    for (const std::string& address : stand_in.addresses) {
      if (!stand_in.active || std::ranges::count(current.status.listeners, address) > 0) continue;
      if (Result<Fd> socket = listen_on(address, std::ranges::none_of(stand_in.addresses, is_v4))) {
        sockets.emplace(address, std::move(*socket));
      } else {
        all = Failure(socket.error());
      }
    }
    if (!sockets.empty()) TRY(tell_stand_in(processes, current.socket, stand_in, std::move(sockets)));
  }
  return all;
}

}  // namespace rehome::edge
