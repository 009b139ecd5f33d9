// Segments: bounded pieces of a round, each compressed with zstd and then encrypted in the age format.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/lane.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// A sender closes a segment at about the first size. No segment may hold more than the second.
constexpr size_t segment_target = size_t{4} << 20U;
constexpr size_t segment_limit = size_t{8} << 20U;

// Compresses, encrypts and stores segments on a few threads, while its one caller makes the next.
// Their keys are `prefix`, a counter, `suffix` and ".zst.age". `reserve` is as in PutRequest.
class SegmentSender {
 public:
  SegmentSender(Context& context, const Key& key, std::string store, std::string prefix, std::string suffix,
                int64_t reserve = 0);
  SegmentSender(const SegmentSender&) = delete;
  SegmentSender& operator=(const SegmentSender&) = delete;
  ~SegmentSender();

  // Blocks while enough are on their way. Gives the first error so far, or cancellation.
  Status send(std::string plaintext);
  // Once all are stored: the segments, in the order in which they were sent.
  Result<std::vector<Segment>> finish();

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

// Fetches a few ahead, and calls `use` on this thread, in order, with each plaintext that is whole and has
// matched its segment's size and digest. One that is absent or does not match fails with Code::corrupt.
Status receive_segments(Context& context, const Key& key, const std::string& store,
                        const std::vector<Segment>& segments,
                        const std::function<Status(std::string_view)>& use);

}  // namespace rehome
