#include "core/host/helper_channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <bit>
#include <cerrno>
#include <cstring>

namespace rehome {
namespace {

using Kind = Value::Kind;

// Counts one more part of a value, and enforces the limits on depth and on the number of parts.
Status count_part(int& parts, int depth) {
  if (depth > 64 || ++parts > 100'000) return failure(Code::invalid, "it has too many parts");
  return {};
}

struct Packer {
  std::string bytes;
  int parts = 0;

  void number(uint64_t word) { bytes.append(reinterpret_cast<const char*>(&word), sizeof word); }
  void string(std::string_view content) {
    number(content.size());
    bytes += content;
  }

  Status value(const Value& part, int depth) {
    TRY(count_part(parts, depth));
    bytes += static_cast<char>(part.kind());
    if (part.kind() == Kind::string) {
      string(part.as_string());
    } else if (part.kind() == Kind::real) {
      number(std::bit_cast<uint64_t>(part.as_double()));
    } else if (part.kind() == Kind::integer) {
      number(static_cast<uint64_t>(part.as_int()));
    } else {
      number(part.as_bool() ? 1 : part.items().size());
    }
    for (size_t i = 0; i < part.items().size(); ++i) {
      if (part.kind() == Kind::map) string(part.keys()[i]);
      TRY(value(part.items()[i], depth + 1));
    }
    return {};
  }
};

struct Unpacker {
  std::string_view rest;
  int parts = 0;

  Result<std::string> take(uint64_t count) {
    if (count > rest.size()) return failure(Code::corrupt, "it ends too early");
    return std::string(std::exchange(rest, rest.substr(count)).substr(0, count));
  }
  Result<uint64_t> number() {
    uint64_t word = 0;
    const std::string bytes = TRY(take(sizeof word));
    std::memcpy(&word, bytes.data(), sizeof word);
    return word;
  }

  Result<Value> container(Value whole, uint64_t count, int depth) {
    for (uint64_t i = 0; i < count; ++i) {
      Value& item = whole.kind() == Kind::map ? whole.add(TRY(take(TRY(number()))), {}) : whole.append({});
      item = TRY(value(depth + 1));
    }
    return whole;
  }

  Result<Value> value(int depth) {
    TRY(count_part(parts, depth));
    const auto kind = static_cast<Kind>(TRY(take(1)).front());
    const uint64_t word = TRY(number());
    if (kind == Kind::null) return Value();
    if (kind == Kind::boolean) return Value::boolean(word != 0);
    if (kind == Kind::integer) return Value::integer(static_cast<int64_t>(word));
    if (kind == Kind::real) return Value::real(std::bit_cast<double>(word));
    if (kind == Kind::string) return Value::string(TRY(take(word)));
    if (kind == Kind::list) return container(Value::list(), word, depth);
    if (kind == Kind::map) return container(Value::map(), word, depth);
    return failure(Code::corrupt, "it holds a value of no known kind");
  }
};

// On the socket, each message is preceded by its length.
using Length = uint32_t;
constexpr Length longest_message = Length{4} << 20U;

Failure too_large() { return failure(Code::invalid, "it is larger than {}", format_bytes(longest_message)); }

}  // namespace

Result<std::string> pack(const Value& value) {
  Packer packer;
  TRY(packer.value(value, 0));
  return std::move(packer.bytes);
}

Result<Value> unpack(std::string_view bytes) { return Unpacker{bytes}.value(0); }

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
