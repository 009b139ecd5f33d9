// The hashes of the staged files, kept up to date from the bytes that a round writes to them.
#pragma once

#include "plugins/data/replica/round_state.h"
#include "plugins/data/replica/runs.h"
#include "plugins/data/replica/scan.h"

namespace rehome::replica {

class Memory {
 public:
  explicit Memory(const ApplyRequest& request) : request_(request), hashes_(request.memory) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  // Before the round writes anything.
  Status recall();
  Status note(const Database& database, const Run& run);
  // Once the staged files are complete and synced: their digests, in the round's order.
  Result<std::vector<Digest>> commit(Context& context);

 private:
  Result<std::string> stamp_of_staged(const Database& database) const;
  Result<HashTree> finish_tree(const Context& context, const Database& database, Scanner& scanner);

  const ApplyRequest& request_;
  std::string boot_;
  HashFile hashes_;
  // Of the files whose content was known. The others are hashed in full.
  std::map<Path, TreeEditor> editors_;
};

}  // namespace rehome::replica
