#include "core/host/helper_channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "core/host/packing.h"

namespace rehome {
namespace {

// Each message follows its length.
using Length = uint32_t;
constexpr Length longest_message = Length{4} << 20U;

Failure too_large() { return failure(Code::invalid, "it is larger than {}", format_bytes(longest_message)); }

}  // namespace

HelperMessage HelperMessage::answer(Result<Value> result) {
  if (result) return {.body = std::move(*result)};
  const Error& error = result.error();
  return {.outcome = error.outcome,
          .code = error.code,
          .reason = error.reason,
          .cause = error.cause,
          .retry_after_ms = error.retry_after_ms};
}

Result<Value> HelperMessage::result() const {
  if (outcome == Outcome::ok) return body;
  return Failure(Error{outcome, code, reason, cause, retry_after_ms});
}

short HelperChannel::events() const { return has_unsent() ? POLLIN | POLLOUT : POLLIN; }

Status HelperChannel::queue(const HelperMessage& message) {
  const std::string bytes = TRY(pack(encode(message)));
  if (bytes.size() > longest_message) return too_large();
  const auto length = static_cast<Length>(bytes.size());
  unsent_.append(reinterpret_cast<const char*>(&length), sizeof length).append(bytes);
  return {};
}

void HelperChannel::flush() {
  if (!has_unsent()) return;
  const ssize_t sent = ::send(fd(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) {
    unsent_.erase(0, static_cast<size_t>(sent));
  } else if (errno != EAGAIN && errno != EINTR) {
    unsent_.clear();
  }
}

Result<bool> HelperChannel::fill_to(size_t size) {
  while (received_.size() < size) {
    std::array<char, 16384> chunk{};
    const ssize_t got =
        ::recv(fd(), chunk.data(), std::min(chunk.size(), size - received_.size()), MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (got <= 0) return failure(Code::not_found, "the other process has gone");
    received_.append(chunk.data(), static_cast<size_t>(got));
    bytes_received_ += got;
  }
  return true;
}

Result<std::optional<HelperMessage>> HelperChannel::receive() {
  Length length = 0;
  if (!TRY(fill_to(sizeof length))) return std::nullopt;
  std::memcpy(&length, received_.data(), sizeof length);
  if (length > longest_message) return too_large();
  if (!TRY(fill_to(sizeof length + length))) return std::nullopt;
  const std::string whole = std::exchange(received_, {});
  return TRY(unpack(std::string_view(whole).substr(sizeof length)).and_then(decode<HelperMessage>));
}

}  // namespace rehome
