// Errors as values. A function that can fail returns Result<T> or Status, and its caller passes an error on
// with TRY.
//
// An error has an outcome, which tells the caller what to do next, and a code, which says what went wrong.
// Where a comment says that a function "waits", it means that the function returns an error whose outcome is
// `wait`; a function that does not return at once is said to block.
#pragma once

#include <string>
#include <tl/expected.hpp>
#include <utility>

#include "sdk/cpp/base/text.h"

namespace rehome {

// `wait`: it was not done, and a retry may succeed. `fail`: it was not done, and a retry will not succeed
// until somebody fixes the cause. `unknown`: it may or may not have taken effect, so read the state again
// before going on. The numbering is that of plugin.h.
REHOME_ENUM(Outcome, ok, wait, fail, unknown)
// plugin.h says what each code means, and has the same numbering.
REHOME_ENUM(Code, other, not_found, conflict, invalid, corrupt, unavailable, not_wired, cancelled, forbidden)

struct Error {
  Outcome outcome = Outcome::fail;
  Code code = Code::other;
  // A fixed sentence that may include names. It may be stored and shown to anyone, so it never holds a
  // secret.
  std::string reason;
  // Raw error text, such as a library's. It stays on this box: in the log, or on the terminal of whoever ran
  // the command.
  std::string cause;
  int64_t retry_after_ms = 0;  // How long a hook's provider asks not to be called again.

  std::string str() const { return cause.empty() ? reason : reason + ": " + cause; }
};

template <class T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;
// An error that converts to any Result.
using Failure = tl::unexpected<Error>;

// Returns a `wait` error, for a problem that may go away by itself. The arguments are those of text().
template <class... Args>
Failure waiting(Code code, Format<Args...> reason, const Args&... args) {
  return Failure(Error{Outcome::wait, code, text<Args...>(reason, args...), {}});
}

// Returns a `fail` error, for a problem that a retry will not solve.
template <class... Args>
Failure failure(Code code, Format<Args...> reason, const Args&... args) {
  return Failure(Error{Outcome::fail, code, text<Args...>(reason, args...), {}});
}

// A Code::corrupt reason includes one of these two phrases if the object is intact but this box cannot read
// it.
constexpr std::string_view newer_format_advice = "upgrade rehome";
constexpr std::string_view other_key_advice = "every box needs the same key_file";

// Returns `failed` with its `cause` set.
Failure caused_by(Failure failed, std::string cause);

// Returns a `wait` error for a failed system call, as in os_error(errno, "cannot open", path). Its code is
// not_found for ENOENT, conflict for EEXIST, and unavailable for anything else.
Failure os_error(int number, std::string_view action, std::string_view subject);

// Returns whether `result` is an error with this code, whatever its outcome.
template <class T>
bool failed_with(const Result<T>& result, Code code) {
  return !result && result.error().code == code;
}

// Moves the value out of a result that is ok. Unlike operator*, it also works for void.
template <class T, class E>
T take_value(tl::expected<T, E>&& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace rehome

// Evaluates to the value of a Result or another tl::expected. If that holds an error, it returns the error
// from the enclosing function or lambda instead.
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
