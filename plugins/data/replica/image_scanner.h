// Reads an image from start to end and hashes its blocks on several cores. It is used to send a round and to
// compute digests.
#pragma once

#include <functional>
#include <vector>

#include "plugins/data/replica/image.h"
#include "plugins/lib/transfer/progress.h"
#include "sdk/cpp/base/digest.h"

namespace rehome::replica {

// Consecutive blocks of an image, with the concatenated hashes of exactly those bytes.
struct Chunk {
  int64_t offset = 0;
  std::string bytes;
  std::string hashes;
};

// Reports the bytes that it handles as progress for `host`, and waits with Code::cancelled when the context
// has no time left. Not thread-safe.
class ImageScanner {
 public:
  using Use = std::function<Status(const Chunk&)>;

  ImageScanner(Context& context, const HostName& host) : context_(context), progress_(context, host) {}

  // Returns the image's digest. If `use` is given, it is called on this thread with each chunk, in order.
  Result<Digest> scan(const Image& image, const Use& use = {});
  // Hashes a chunk that the caller has read itself, and passes it to `use` as scan() would.
  Status hash_chunk(Chunk chunk, const Use& use);

 private:
  Status deliver(const Chunk& chunk, const Use& use);
  Chunk spare_chunk();

  Context& context_;
  ProgressMeter progress_;
  std::vector<Chunk> spare_;  // Used chunks, kept to reuse their buffers.
};

}  // namespace rehome::replica
