#include "plugins/data/replica/wal/follower_protocol.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "plugins/lib/files/bytes.h"

namespace rehome::replica {
namespace {

constexpr size_t length_width = 4;

// Calls `step` with the number of bytes done until all are transferred. `step` returns what send or recv
// does.
template <class Step>
Status transfer(pollfd socket, size_t size, Deadline deadline, Step step) {
  for (size_t done = 0; done < size;) {
    const ssize_t moved = step(done);
    if (moved > 0) {
      done += static_cast<size_t>(moved);
    } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
      return waiting(Code::unavailable, "the WAL follower has gone");
    } else if (::poll(&socket, 1, static_cast<int>(deadline.left().count())) == 0) {
      return waiting(Code::unavailable, "the WAL follower does not answer");
    }
  }
  return {};
}

Result<std::string> receive(int socket, size_t size, Deadline deadline) {
  std::string bytes(size, '\0');
  TRY(transfer({socket, POLLIN}, size, deadline,
               [&](size_t at) { return ::recv(socket, &bytes[at], size - at, MSG_DONTWAIT); }));
  return bytes;
}

}  // namespace

Status send_message(int socket, const Value& message, Deadline deadline) {
  const std::string json = to_json(message);
  std::string bytes;
  append_big_endian(bytes, json.size(), length_width);
  bytes += json;
  return transfer({socket, POLLOUT}, bytes.size(), deadline, [&](size_t at) {
    return ::send(socket, &bytes[at], bytes.size() - at, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

Result<Value> receive_message(int socket, Deadline deadline) {
  const size_t size = big_endian(TRY(receive(socket, length_width, deadline)));
  return parse_json(TRY(receive(socket, size, deadline)));
}

}  // namespace rehome::replica
