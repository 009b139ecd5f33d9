// Uploads and downloads segments: pieces of bounded size, each compressed with zstd and then encrypted in the
// age format. The replica and the archive send rounds this way, and the builds plugin sends programs.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/lane.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// A sender should close a segment at about `segment_target` bytes of plaintext. No segment may have more than
// `segment_limit`.
constexpr size_t segment_target = size_t{4} << 20U;
constexpr size_t segment_limit = size_t{8} << 20U;

// Compresses, encrypts and stores segments on a few background threads, while the caller produces the next
// one. Only one thread may call it. The destructor waits for the uploads in flight.
class SegmentSender {
 public:
  // Each segment's key is `prefix`, a counter, `suffix` and ".zst.age". `reserve` is as in PutRequest.
  SegmentSender(Context& context, const Key& key, std::string store, std::string prefix, std::string suffix,
                int64_t reserve = 0);
  SegmentSender(const SegmentSender&) = delete;
  SegmentSender& operator=(const SegmentSender&) = delete;
  ~SegmentSender();

  // Queues one segment, and blocks while the pipeline is full. Returns the first error of any segment so far,
  // or a cancellation. After an error nothing more is sent.
  Status send(std::string plaintext);
  // Waits until all segments are stored, and returns them in the order in which they were sent.
  Result<std::vector<Segment>> finish();

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

// Downloads the segments, a few ahead, and calls `use` with each plaintext, in order and on this thread. The
// view is valid only during that call. `use` never sees a segment that has not matched its size and digest;
// one that is missing or does not match fails with Code::corrupt.
Status receive_segments(Context& context, const Key& key, const std::string& store,
                        const std::vector<Segment>& segments,
                        const std::function<Status(std::string_view)>& use);

}  // namespace rehome
