// The protocol between store-ssh and `rehome store serve`, on the latter's standard input and output.
//
// The server begins with the line `greeting`. Both sides then send frames: a 32-bit size and a 32-bit call
// number, both big-endian, a byte for the kind, and that many bytes. A call is a `request`, for a put
// followed by `data` frames and an `end`. Its answer is any `data` frames and then a `reply`. The frames of
// calls may interleave, so no call waits for another.
#pragma once

#include "sdk/cpp/base/codec.h"

namespace rehome::wire {

// A login script may print other lines before it.
constexpr std::string_view greeting = "\nrehome store 1\n";
constexpr size_t data_frame_size = size_t{64} << 10U;
constexpr size_t largest_frame = size_t{64} << 20U;

enum class FrameKind : char { request = 'q', data = 'd', end = 'e', cancel = 'c', reply = 'r' };

struct Frame {
  uint32_t call = 0;
  FrameKind kind = FrameKind::data;
  std::string bytes;
};

// A call of a store hook, as JSON.
struct Request {
  Path directory;  // The one that the client means. A server that has another refuses.
  std::string hook;
  Value args;
  bool wants_output = false;
  REHOME_FIELDS(directory, hook, args, wants_output)
};

struct Reply {
  Outcome outcome = Outcome::ok;
  Code code = Code::other;
  std::string reason;
  std::string cause;
  Value answer;
  REHOME_FIELDS(outcome, code, reason, cause, answer)
};

void append_frame(std::string& output, uint32_t call, FrameKind kind, std::string_view bytes);
// Takes the next frame from `input`, or returns nothing if it is not all there yet. Fails with Code::corrupt
// for one that is larger than `largest`.
Result<std::optional<Frame>> take_frame(std::string_view& input, size_t largest);

}  // namespace rehome::wire
