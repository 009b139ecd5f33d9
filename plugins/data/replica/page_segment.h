// Writes and parses page segments, the objects in which a round's database blocks are stored. A segment is a
// list of runs. docs/formats-data.md defines the format.
#pragma once

#include <functional>

#include "plugins/lib/transfer/segments.h"

namespace rehome::replica {

// Consecutive bytes of one database's image. It does not own the memory that it refers to.
struct PageRun {
  std::string_view path;  // Relative to the instance's directory.
  int64_t offset = 0;
  std::string_view bytes;
};

// Packs runs into segments, and sends each segment when it is full. Not thread-safe.
class RunPacker {
 public:
  explicit RunPacker(SegmentSender& sender) : sender_(sender) {}

  // Copies the run, which must be much smaller than a segment.
  Status add(const PageRun& run);
  // Sends the last segment, and returns all segments once they are stored.
  Result<std::vector<Segment>> finish();

 private:
  Status flush();

  SegmentSender& sender_;
  std::string segment_;
};

// Calls `use` with each run of a decrypted segment. Fails with Code::corrupt when it reaches malformed input.
// The caller must check each run's path and offset.
Status for_each_run(std::string_view segment, const std::function<Status(const PageRun&)>& use);

}  // namespace rehome::replica
