#include "plugins/runtimes/runtime-process/supervisor_channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace rehome::runtime {

Status SupervisorChannel::send_value(const Value& value) const {
  const std::string line = to_json(value, JsonStyle::compact) + "\n";
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return os_error(errno, "cannot talk to", "the app's supervisor");
    rest.remove_prefix(static_cast<size_t>(sent));
  }
  return {};
}

Result<std::optional<Value>> SupervisorChannel::receive_value() const {
  std::string line;
  std::array<char, 4096> chunk{};
  while (!line.ends_with('\n')) {
    const ssize_t got = TEMP_FAILURE_RETRY(::recv(socket_.get(), chunk.data(), chunk.size(), 0));
    if (got < 0) return os_error(errno, "cannot hear from", "the app's supervisor");
    if (got == 0) return std::nullopt;
    line.append(chunk.data(), static_cast<size_t>(got));
  }
  return TRY(parse_json(line));
}

}  // namespace rehome::runtime
