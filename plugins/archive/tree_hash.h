// The digest of a tree. docs/formats-files.md defines it.
#pragma once

#include <string>
#include <vector>

#include "plugins/archive/blocks.h"
#include "plugins/archive/entry.h"

namespace rehome::archiving {

// Takes entries in the order of a walk, beginning with the top, and a file's blocks after its entry.
class TreeHash {
 public:
  void add(const Entry& entry);
  void add(const Block& block);
  // Something that no round can hold, such as a device.
  void add_stranger(const std::string& path);
  Digest finish();

 private:
  struct Node {
    std::string path;
    Sha256 hash;
  };
  Sha256& open(const std::string& path, std::string_view kind);
  void close_last();

  std::vector<Node> open_;
  std::vector<Sha256> spare_;  // Making one costs more than hashing an entry.
};

}  // namespace rehome::archiving
