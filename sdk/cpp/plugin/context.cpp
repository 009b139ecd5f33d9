#include "sdk/cpp/plugin/context.h"

#include "sdk/cpp/hooks/seams.h"

namespace rehome {

Streams Streams::from(std::string_view bytes) {
  return {.read = [bytes](std::span<char> buffer) mutable -> Result<size_t> {
    const size_t count = bytes.copy(buffer.data(), buffer.size());
    bytes.remove_prefix(count);
    return count;
  }};
}

Streams Streams::into(std::string& bytes, size_t limit) {
  return {.write = [&bytes, limit](std::string_view more) -> Status {
    if (bytes.size() + more.size() > limit)
      return failure(Code::corrupt, "it is larger than the {} that it may have",
                     format_bytes(static_cast<int64_t>(limit)));
    bytes += more;
    return {};
  }};
}

Status Context::check_not_cancelled() const {
  if (time_left() > 0ms) return {};
  return waiting(Code::cancelled, "the work was interrupted, and will be taken up again");
}

Time Context::now() {
  if (is_wired(hooks::clock)) {
    const Result<ClockReading> reading = call(hooks::clock, {});
    if (reading) return reading->now.value_or(Time::now()) + reading->offset;
  }
  return Time::now();
}

Status Context::fault_point(std::string_view point) {
  return call_if_wired(hooks::fault, {std::string(point)});
}

Failure Context::malformed_answer(const HookInfo& hook, const Error& error) {
  return Failure(
      Error{Outcome::unknown, Code::other, text("{} gave a malformed result ({})", hook.name, error.reason)});
}

}  // namespace rehome
