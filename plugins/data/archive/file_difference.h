// The changes to one file, found block by block.
#pragma once

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/ledger.h"

namespace rehome::archiving {

// `base` stands at its earlier self, if it had one.
class FileDifference {
 public:
  FileDifference(const Entry& entry, LedgerReader& base, Changes& changes)
      : entry_(entry), base_(base), changes_(changes) {}

  Status begin() {
    if (base_.current() && base_.current()->entry == entry_) return {};
    return announce();
  }

  Status compare(const Block& block, const BlockReader& reader) {
    TRY(punch_before(block.index));
    const bool had = base_.block() && base_.block()->index == block.index;
    const bool same = had && base_.block()->hash == block.hash;
    if (had) TRY(base_.next_block());
    if (same) return {};
    TRY(announce());
    const Extent whole = extent_of(block, entry_.size);
    int64_t done = whole.offset;
    for (const Extent& data : reader.extents()) {
      if (had && done < data.offset) TRY(changes_.punch({done, data.offset - done}));
      TRY(changes_.write(data.offset, reader.bytes(data)));
      done = data.end();
    }
    return had && done < whole.end() ? changes_.punch({done, whole.end() - done}) : Status();
  }

  Status end() { return entry_.size == 0 ? Status() : punch_before((entry_.size - 1) / block_size + 1); }

 private:
  Status announce() {
    if (std::exchange(announced_, true)) return {};
    return base_.current() ? changes_.patch(entry_) : changes_.put(entry_);
  }

  // Earlier blocks that have become holes.
  Status punch_before(int64_t index) {
    while (base_.block() && base_.block()->index < index) {
      TRY(announce());
      TRY(changes_.punch(extent_of(*base_.block(), entry_.size)));
      TRY(base_.next_block());
    }
    return {};
  }

  const Entry& entry_;
  LedgerReader& base_;
  Changes& changes_;
  bool announced_ = false;
};

}  // namespace rehome::archiving
