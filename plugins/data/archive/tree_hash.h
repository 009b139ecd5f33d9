// The digest of a tree. docs/formats-files.md defines it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plugins/data/archive/blocks.h"
#include "plugins/data/archive/entry.h"

namespace rehome::archiving {

// Takes entries in the order of a walk, beginning with the top, and a file's blocks after its entry.
class TreeHash {
 public:
  // It hears of each entry's digest, after those of all that is below it.
  using Listener = std::function<void(const Digest&)>;

  explicit TreeHash(Listener listener = {}) : listener_(std::move(listener)) {}

  void add(const Entry& entry);
  // The next entry of `directory`, with all that is below it.
  void add_known(const std::string& directory, const Digest& digest);
  void add(const Block& block);
  // Something that no round can hold, such as a device.
  void add_unsupported(const std::string& path);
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
  std::vector<Sha256> spare_;  // Making one costs more than hashing an entry.
};

}  // namespace rehome::archiving
