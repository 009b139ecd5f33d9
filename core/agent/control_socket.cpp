#include "core/agent/control_socket.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "sdk/internal/os/unix_socket.h"

namespace rehome {

Result<std::unique_ptr<ControlSocket>> ControlSocket::open(const Disk& disk, Handler handler) {
  ::unlink(disk.agent_socket().c_str());
  Fd listener = TRY(listen_at(disk.agent_socket()));
  return std::make_unique<ControlSocket>(disk.agent_socket(), std::move(listener), std::move(handler));
}

ControlSocket::ControlSocket(Path path, Fd listener, Handler handler)
    : path_(std::move(path)),
      listener_(std::move(listener)),
      handler_(std::move(handler)),
      thread_([this](const std::stop_token& stop) { answer_requests(stop); }) {}

ControlSocket::~ControlSocket() {
  ::unlink(path_.c_str());
  thread_.request_stop();
  // This ends the thread's accept.
  ::shutdown(listener_.get(), SHUT_RDWR);
}

void ControlSocket::answer_requests(const std::stop_token& stop) const {
  while (!stop.stop_requested()) {
    const Fd client(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client) {
      // The process may be out of descriptors for a while.
      if (!stop.stop_requested()) std::this_thread::sleep_for(100ms);
      continue;
    }
    limit_waits(client, 2s);
    AgentRequest request{};
    if (::recv(client.get(), &request, 1, 0) != 1) continue;
    const std::string answer = to_json(encode(handler_(request)));
    ::send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
  }
}

Result<AgentAnswer> ask_agent(const Disk& disk, AgentRequest request, Duration timeout) {
  const Fd socket = TRY(connect_to(disk.agent_socket(), timeout));
  std::string answer;
  std::array<char, 16384> buffer{};
  ssize_t count = ::send(socket.get(), &request, 1, MSG_NOSIGNAL);
  while (count > 0 && (count = ::recv(socket.get(), buffer.data(), buffer.size(), 0)) > 0)
    answer.append(buffer.data(), static_cast<size_t>(count));
  Result<AgentAnswer> parsed = parse_json(answer).and_then(decode<AgentAnswer>);
  if (parsed) return parsed;
  return Failure(Error{Outcome::unknown, Code::unavailable,
                       count < 0 && errno == EAGAIN
                           ? text("the agent has not answered within {}", format_duration(timeout))
                           : "the agent ended before it answered"});
}

}  // namespace rehome
