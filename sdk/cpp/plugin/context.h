// Calling hooks, the same way from the core and from a plugin.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/box.h"

namespace rehome {

// The numbering of plugin.h.
REHOME_ENUM(Level, debug, info, warning, error)

// A call's bulk bytes. Either function may be empty.
struct Streams {
  // Fills part of the buffer and says how much; 0 at the end.
  std::function<Result<size_t>(std::span<char>)> read;
  std::function<Status(std::string_view)> write;

  // Both borrow their argument. `into` fails with Code::corrupt past `limit` bytes.
  static Streams from(std::string_view bytes);
  static Streams into(std::string& bytes, size_t limit);
};

// One piece of work's access to the hooks, with its deadline. Many threads may use it at once.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  Context(Context&&) = delete;
  Context& operator=(Context&&) = delete;
  virtual ~Context() = default;

  virtual Result<Value> invoke(const char* hook, const Value& args, const Streams& streams) = 0;
  virtual bool is_wired(const HookInfo& hook) const = 0;
  // Zero once the deadline has passed or the work is cancelled.
  virtual Duration time_left() const = 0;
  virtual void log(Level level, std::string_view message) const = 0;
  // How many answers so far rested on a stub. Compare before and after a check.
  virtual int stubbed_answers() const = 0;

  template <class Args, class Answer>
  Result<Answer> call(const Hook<Args, Answer>& hook, const std::type_identity_t<Args>& args,
                      const Streams& streams = {}) {
    Result<Answer> answer = decode<Answer>(TRY(invoke(hook.name, encode(args), streams)));
    if (!answer) return malformed_answer(hook, answer.error());
    return answer;
  }

  // For a hook that the caller can do without.
  template <class Args>
  Status call_if_wired(const Hook<Args>& hook, const std::type_identity_t<Args>& args) {
    if (is_wired(hook)) TRY(call(hook, args));
    return {};
  }

  // Waits with Code::cancelled when no time is left. Long work asks between its steps.
  Status carry_on() const;
  // By the `clock` hook, or the system's clock when that gives no answer.
  Time now();
  // Names the side effect just made, for the `fault` hook, which may end the process or give an error.
  Status fault_point(std::string_view point);

 private:
  static Failure malformed_answer(const HookInfo& hook, const Error& error);
};

class Call : public Context {
 public:
  virtual const BoxInfo& box() const = 0;
  // The caller's bytes, in and out.
  virtual const Streams& streams() const = 0;
  // The same call with a count of stubbed answers of its own, for a check that runs beside others.
  virtual std::unique_ptr<Call> branch() const = 0;

  // What `Provider::keep` made.
  template <class T>
  T& state() const {
    return *static_cast<T*>(kept());
  }

 private:
  virtual void* kept() const = 0;
};

}  // namespace rehome
