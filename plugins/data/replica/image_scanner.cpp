#include "plugins/data/replica/image_scanner.h"

#include <algorithm>

#include "plugins/data/replica/hash_tree.h"
#include "plugins/lib/files/worker_threads.h"

namespace rehome::replica {
namespace {

constexpr int64_t chunk_size = int64_t{1} << 20U;
constexpr size_t most_in_flight = 4;

Result<Chunk> fill(const Image& image, int64_t offset, Chunk chunk) {
  chunk.offset = offset;
  chunk.bytes.resize(static_cast<size_t>(std::min(chunk_size, image.size() - offset)));
  TRY(image.read(offset, chunk.bytes));
  chunk.hashes = hash_each(chunk.bytes, block_size);
  return chunk;
}

}  // namespace

Result<Digest> ImageScanner::scan(const Image& image, const Use& use) {
  TreeHasher tree;
  // One chunk is not worth a thread.
  if (image.size() <= chunk_size) {
    TRY(context_.check_not_cancelled());
    const Chunk chunk = TRY(fill(image, 0, {}));
    tree.add_blocks(chunk.hashes);
    TRY(deliver(chunk, use));
    return tree.finish(image.size());
  }
  OrderedWork<Result<Chunk>> in_flight(most_in_flight);
  int64_t next = 0;
  while (next < image.size() || !in_flight.empty()) {
    TRY(context_.check_not_cancelled());
    for (; next < image.size() && !in_flight.full(); next += chunk_size) {
      in_flight.add(
          [&image, next, chunk = spare_chunk()]() mutable { return fill(image, next, std::move(chunk)); });
    }
    Chunk chunk = TRY(in_flight.take());
    tree.add_blocks(chunk.hashes);
    TRY(deliver(chunk, use));
    spare_.push_back(std::move(chunk));
  }
  return tree.finish(image.size());
}

Status ImageScanner::hash_chunk(Chunk chunk, const Use& use) {
  TRY(context_.check_not_cancelled());
  chunk.hashes = hash_each(chunk.bytes, block_size);
  return deliver(chunk, use);
}

Status ImageScanner::deliver(const Chunk& chunk, const Use& use) {
  if (use) TRY(use(chunk));
  progress_.advance(std::ssize(chunk.bytes));
  return {};
}

Chunk ImageScanner::spare_chunk() {
  if (spare_.empty()) return {};
  Chunk chunk = std::move(spare_.back());
  spare_.pop_back();
  return chunk;
}

}  // namespace rehome::replica
