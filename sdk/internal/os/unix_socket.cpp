#include "sdk/internal/os/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace rehome {
namespace {

// Calls `attach`, which is bind or connect. An address holds only 107 bytes, so it names the folder by a
// descriptor.
Status attach_to_path(const Fd& socket, const Path& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  const File folder = TRY(File::open(path.parent_path(), O_PATH | O_DIRECTORY));
  sockaddr_un address{.sun_family = AF_UNIX};
  text("/proc/self/fd/{}/{}", folder.fd(), path.filename())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  if (TEMP_FAILURE_RETRY(attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) ==
      0)
    return {};
  if (errno == ENOENT || errno == ECONNREFUSED)
    return failure(Code::not_found, "nothing listens at {}", path);
  return os_error(errno, "cannot use", path.native());
}

Result<Fd> new_unix_socket() {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // bind gives the file the socket's own mode.
  if (!socket || ::fchmod(socket.get(), private_file) != 0) return os_error(errno, "cannot make", "a socket");
  return socket;
}

Failure transfer_error() {
  if (errno == EAGAIN) return waiting(Code::cancelled, "the other side of the socket does not answer");
  return os_error(errno, "cannot use", "a socket");
}

// Room for one descriptor beside a message.
struct alignas(cmsghdr) DescriptorSpace {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

}  // namespace

Result<Fd> listen_at(const Path& path) {
  Fd socket = TRY(new_unix_socket());
  TRY(attach_to_path(socket, path, ::bind));
  if (::listen(socket.get(), SOMAXCONN) != 0) return os_error(errno, "cannot listen at", path.native());
  return socket;
}

Result<Fd> connect_to(const Path& path, Duration timeout) {
  Fd socket = TRY(new_unix_socket());
  limit_waits(socket, timeout);
  TRY(attach_to_path(socket, path, ::connect));
  return socket;
}

void limit_waits(const Fd& socket, Duration timeout) {
  const timeval limit{timeout / 1s, (timeout % 1s).count() * 1000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

// Each descriptor goes with one byte, which keeps below the kernel's limit for one message.
Status send_parcel(const Fd& socket, const Parcel& parcel) {
  for (size_t at = 0; at < parcel.bytes.size();) {
    iovec part{const_cast<char*>(&parcel.bytes[at]), parcel.bytes.size() - at};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1};
    DescriptorSpace space;
    if (at < parcel.descriptors.size()) {
      part.iov_len = 1;
      message.msg_control = space.bytes.data();
      message.msg_controllen = space.bytes.size();
      cmsghdr* header = CMSG_FIRSTHDR(&message);
      header->cmsg_len = CMSG_LEN(sizeof(int));
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      const int number = parcel.descriptors[at].get();
      std::memcpy(CMSG_DATA(header), &number, sizeof number);
    }
    const ssize_t sent = TEMP_FAILURE_RETRY(::sendmsg(socket.get(), &message, MSG_NOSIGNAL));
    if (sent < 0) return transfer_error();
    at += static_cast<size_t>(sent);
  }
  ::shutdown(socket.get(), SHUT_WR);
  return {};
}

Result<Parcel> receive_parcel(const Fd& socket) {
  Parcel parcel;
  std::array<char, 16384> buffer{};
  while (true) {
    iovec part{buffer.data(), buffer.size()};
    DescriptorSpace space;
    msghdr message{.msg_iov = &part,
                   .msg_iovlen = 1,
                   .msg_control = space.bytes.data(),
                   .msg_controllen = space.bytes.size()};
    const ssize_t got = TEMP_FAILURE_RETRY(::recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC));
    if (got < 0) return transfer_error();
    if (got == 0) return parcel;
    parcel.bytes.append(buffer.data(), static_cast<size_t>(got));
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message);
        header != nullptr && header->cmsg_type == SCM_RIGHTS) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(header), sizeof number);
      parcel.descriptors.emplace_back(number);
    }
    if ((message.msg_flags & MSG_CTRUNC) != 0) return os_error(EMFILE, "cannot receive", "a descriptor");
  }
}

}  // namespace rehome
