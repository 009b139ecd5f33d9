// Computes the digest of a tree, for scan.cpp. docs/formats-files.md defines the digest.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plugins/data/archive/blocks.h"
#include "plugins/data/archive/entry.h"

namespace rehome::archiving {

// Add entries in walk order, beginning with the top, and a file's blocks right after its entry. Not
// thread-safe.
class TreeHash {
 public:
  // Is called with each entry's digest, after those of everything below that entry.
  using Listener = std::function<void(const Digest&)>;

  explicit TreeHash(Listener listener = {}) : listener_(std::move(listener)) {}

  void add(const Entry& entry);
  // Adds the next entry of `directory`, with everything below it, by a digest that is already known.
  void add_known(const std::string& directory, const Digest& digest);
  void add(const Block& block);
  // Adds something that no round can hold, such as a device, so that the digest matches no round's.
  void add_unsupported(const std::string& path);
  // Returns the digest of the top. Call it once.
  Digest finish();

 private:
  struct Node {
    std::string path;
    Sha256 hash;
  };
  Sha256& open(const std::string& path, std::string_view kind);
  void close_last();

  Listener listener_;
  std::vector<Node> open_;
  std::vector<Sha256> spare_;  // Reused, since making a Sha256 costs more than hashing an entry.
};

}  // namespace rehome::archiving
