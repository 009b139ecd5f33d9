// The interface through which all code calls hooks. The core implements Context with its Task, and a bundled
// plugin's handler is given a Call. Code that takes a Context therefore runs unchanged on both sides of the
// ABI.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/box.h"

namespace rehome {

// Log levels, numbered as in plugin.h.
REHOME_ENUM(Level, debug, info, warning, error)

// The bulk bytes that go into and come out of a hook call, such as an object's content. Either function may
// be empty. Use each from one thread at a time, and only until the call returns.
struct Streams {
  // Fills the start of the buffer and returns the number of bytes, or 0 at the end of the input.
  std::function<Result<size_t>(std::span<char>)> read;
  // Takes all of the bytes, or fails.
  std::function<Status(std::string_view)> write;

  // Returns an input stream over `bytes`, which must outlive it.
  static Streams from(std::string_view bytes);
  // Returns an output stream that appends to `bytes`, which must outlive it. A write that would take `bytes`
  // past `limit` fails with Code::corrupt.
  static Streams into(std::string& bytes, size_t limit);
};

// Gives one piece of work its access to hooks and to the log, and carries its deadline and cancellation.
// Thread-safe.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  Context(Context&&) = delete;
  Context& operator=(Context&&) = delete;
  virtual ~Context() = default;

  // Calls a hook with untyped values, and blocks until it has answered. Prefer call().
  virtual Result<Value> invoke(const char* hook, const Value& args, const Streams& streams) = 0;
  // Returns whether the hook has a provider, even one that failed to start.
  virtual bool is_wired(const HookInfo& hook) const = 0;
  // Returns the time until the deadline, or zero once that has passed or the work is cancelled.
  virtual Duration time_left() const = 0;
  virtual void log(Level level, std::string_view message) const = 0;
  // Returns how many answers so far came from a stub or depended on one. Compare it before and after a check
  // to learn whether the check was real.
  virtual int stubbed_answers() const = 0;

  // Calls a hook, and blocks until it has answered. Waits with Code::not_wired if the hook is off. An answer
  // that cannot be decoded gives the outcome `unknown`, since the call may have had its effect.
  template <class Args, class Answer>
  Result<Answer> call(const Hook<Args, Answer>& hook, const std::type_identity_t<Args>& args,
                      const Streams& streams = {}) {
    Result<Answer> answer = decode<Answer>(TRY(invoke(hook.name, encode(args), streams)));
    if (!answer) return malformed_answer(hook, answer.error());
    return answer;
  }

  // Like call(), but succeeds without doing anything if the hook is off.
  template <class Args>
  Status call_if_wired(const Hook<Args>& hook, const std::type_identity_t<Args>& args) {
    if (is_wired(hook)) TRY(call(hook, args));
    return {};
  }

  // Checks for cancellation: waits with Code::cancelled if no time is left. Long work calls it between its
  // steps.
  Status check_not_cancelled() const;
  // Returns the time from the `clock` hook, or from the system's clock if that hook is off or fails.
  Time now();
  // Reports a side effect that was just made to the `fault` hook, with which a test kills the process or
  // injects an error at that point.
  Status fault_point(std::string_view point);

 protected:
  static Failure malformed_answer(const HookInfo& hook, const Error& error);
};

// The context of one call into a bundled plugin. It is valid until the handler returns.
class Call : public Context {
 public:
  // Returns the settings of the box that the plugin runs on.
  virtual const BoxInfo& box() const = 0;
  // Returns the caller's input and output streams.
  virtual const Streams& streams() const = 0;
  // Returns a context for the same call that counts its stubbed answers separately. Give one to each check
  // that runs concurrently with others. It must not outlive the handler.
  virtual std::unique_ptr<Call> branch() const = 0;

  // Passes the call on to the next provider of `hook`, which must be the hook that is being served, with the
  // call's own streams. The plugin must have declared Provider::wraps().
  template <class Args, class Answer>
  Result<Answer> next(const Hook<Args, Answer>& hook, const std::type_identity_t<Args>& args) {
    Result<Answer> answer = decode<Answer>(TRY(invoke_next(encode(args), {})));
    if (!answer) return malformed_answer(hook, answer.error());
    return answer;
  }
  // The untyped form of next(). Where `streams` lacks a direction, the call's own stream is used.
  virtual Result<Value> invoke_next(const Value& args, const Streams& streams) = 0;

  // Returns the plugin's state, which the function given to Provider::keep() made. T must be its exact type.
  // All calls share the state, so it needs its own locking.
  template <class T>
  T& state() const {
    return *static_cast<T*>(kept());
  }

 private:
  virtual void* kept() const = 0;
};

}  // namespace rehome
