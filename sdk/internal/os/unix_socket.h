// Unix stream sockets at paths of any length, for one request and one answer on each connection. The agent's
// control socket and the edge use them.
#pragma once

#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// Returns a listening socket that only this user can connect to. The path must not exist.
Result<Fd> listen_at(const Path& path);
// Fails with Code::not_found if nothing listens at the path. `timeout` is as for limit_waits().
Result<Fd> connect_to(const Path& path, Duration timeout);
// Makes each later send or receive on the socket give up after `timeout`.
void limit_waits(const Fd& socket, Duration timeout);

// Bytes, and the open descriptors that travel with them.
struct Parcel {
  std::string bytes;
  std::vector<Fd> descriptors;
};

// Sends the parcel, and ends this direction of the connection. There must be more bytes than descriptors.
Status send_parcel(const Fd& socket, const Parcel& parcel);
// Receives until the other side has ended its direction. After a timeout, the error has Code::cancelled.
Result<Parcel> receive_parcel(const Fd& socket);

}  // namespace rehome
