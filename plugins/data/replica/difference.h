// One database's part of a round: the blocks in which its image differs from the base round's.
#pragma once

#include "plugins/data/replica/hash_tree.h"
#include "plugins/data/replica/runs.h"
#include "plugins/data/replica/scan.h"

namespace rehome::replica {

class Difference {
 public:
  Difference(Path path, const HashTree& base, int64_t image_size, HashFile& hashes, RunPacker& packer)
      : path_(std::move(path)), base_(base), editor_(base, image_size, hashes), packer_(packer) {}

  // Sends those of its blocks that differ. Chunks come in order, and cover all that may differ.
  Status compare(const Chunk& chunk);
  Result<HashTree> finish() { return editor_.finish(); }

 private:
  Path path_;
  const HashTree& base_;
  TreeEditor editor_;
  RunPacker& packer_;
};

}  // namespace rehome::replica
