// What a page segment holds: runs of bytes, each with its database and its place in the image.
#pragma once

#include <functional>

#include "plugins/lib/transfer/segments.h"

namespace rehome::replica {

struct PageRun {
  std::string_view path;
  int64_t offset = 0;
  std::string_view bytes;
};

// Packs runs into segments and sends each as it fills. A run must be well under a segment's size.
class RunPacker {
 public:
  explicit RunPacker(SegmentSender& sender) : sender_(sender) {}

  Status add(const PageRun& run);
  Result<std::vector<Segment>> finish();

 private:
  Status flush();

  SegmentSender& sender_;
  std::string segment_;
};

// Fails with Code::corrupt on reaching anything that `RunPacker` would not have written.
Status for_each_run(std::string_view segment, const std::function<Status(const PageRun&)>& use);

}  // namespace rehome::replica
