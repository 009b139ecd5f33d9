// Reading images from end to end, and hashing them on several cores.
#pragma once

#include <functional>
#include <vector>

#include "plugins/data/replica/image.h"
#include "plugins/lib/transfer/progress.h"
#include "sdk/cpp/base/digest.h"

namespace rehome::replica {

// Consecutive blocks, and the hashes of those very bytes, end to end.
struct Chunk {
  int64_t offset = 0;
  std::string bytes;
  std::string hashes;
};

class ImageScanner {
 public:
  using Use = std::function<Status(const Chunk&)>;

  ImageScanner(Context& context, const HostName& host) : context_(context), progress_(context, host) {}

  // Calls `use`, if there is one, on this thread with each chunk in order. Gives the image's digest.
  Result<Digest> scan(const Image& image, const Use& use = {});
  // Hashes a chunk that the caller has read, and treats it as a scan would.
  Status hash_chunk(Chunk chunk, const Use& use);

 private:
  Status deliver(const Chunk& chunk, const Use& use);
  Chunk spare_chunk();

  Context& context_;
  ProgressMeter progress_;
  std::vector<Chunk> spare_;  // For their buffers.
};

}  // namespace rehome::replica
