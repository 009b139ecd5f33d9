// Errors as values.
#pragma once

#include <string>
#include <tl/expected.hpp>
#include <utility>

#include "sdk/cpp/base/text.h"

namespace rehome {

// Both enums have the numbering of plugin.h, which says what each value means.
REHOME_ENUM(Outcome, ok, wait, fail, unknown)
REHOME_ENUM(Code, other, not_found, conflict, invalid, corrupt, unavailable, not_wired, cancelled, forbidden)

struct Error {
  Outcome outcome = Outcome::fail;
  Code code = Code::other;
  // A fixed sentence with names. It may be stored, and shown to anyone.
  std::string reason;
  // Raw error text. It stays on this box: in the log, or on the terminal of whoever ran the command.
  std::string cause;
  int64_t retry_after_ms = 0;  // How long the provider asks not to be called again.

  std::string str() const { return cause.empty() ? reason : reason + ": " + cause; }
};

template <class T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;
using Failure = tl::unexpected<Error>;

// Something that may mend by itself.
template <class... Args>
Failure waiting(Code code, Format<Args...> reason, const Args&... args) {
  return Failure(Error{Outcome::wait, code, text<Args...>(reason, args...), {}});
}

// Something that will not.
template <class... Args>
Failure failure(Code code, Format<Args...> reason, const Args&... args) {
  return Failure(Error{Outcome::fail, code, text<Args...>(reason, args...), {}});
}

// A reason with Code::corrupt that has one of these is about an object that is sound, though not readable
// here.
constexpr std::string_view newer_format_advice = "upgrade rehome";
constexpr std::string_view other_key_advice = "every box needs the same key_file";

Failure caused_by(Failure failed, std::string cause);

// A failed system call, such as os_error(errno, "cannot open", path). It waits, and its code is not_found
// for ENOENT, conflict for EEXIST and unavailable otherwise.
Failure os_error(int number, std::string_view action, std::string_view subject);

template <class T>
bool failed_with(const Result<T>& result, Code code) {
  return !result && result.error().code == code;
}

template <class T, class E>
T take_value(tl::expected<T, E>&& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace rehome

// The value of an expected, or else returns its error from the enclosing function.
#define TRY(...) REHOME_TRY_AS(REHOME_JOIN(tried_, __COUNTER__), __VA_ARGS__)
#define REHOME_JOIN(a, b) REHOME_JOIN_EXPANDED(a, b)
#define REHOME_JOIN_EXPANDED(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here.
#define REHOME_TRY_AS(name, ...)                                    \
  ({                                                                \
    auto name = (__VA_ARGS__);                                      \
    if (!name) return tl::make_unexpected(std::move(name.error())); \
    ::rehome::take_value(std::move(name));                          \
  })
// NOLINTEND(bugprone-macro-parentheses)
