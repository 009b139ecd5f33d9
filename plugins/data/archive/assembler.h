// The last step in making a tree: all that a Builder leaves for later.
#pragma once

#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/owners.h"
#include "plugins/data/archive/staged_tree.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::archiving {

class TreeAssembler {
 public:
  // `ledger` lists the tree's entries. All but the `touched` ones and the databases are complete, provided
  // that `owners()` is what it was then. With `linkless`, from the
  // completion before, it reads little more of the ledger than the touched entries.
  static Result<TreeAssembler> plan(Context& context, const Path& top, const Path& file_list,
                                    const std::vector<DatabaseFile>& databases, OwnerMapper owners,
                                    TouchedPaths touched = TouchedPaths::everything(),
                                    const std::optional<OwnerNames>& linkless = {});

  Digest owners() const { return owners_.summary(); }
  const std::vector<Note>& left_out() const { return owners_.left_out(); }
  // Nothing for a tree with hard links.
  std::optional<OwnerNames> linkless() const {
    return has_links_ ? std::nullopt : std::optional(owners_.names());
  }
  void cover_everything() { touched_ = TouchedPaths::everything(); }

  // Makes the links, sets owners, xattrs, modes and mtimes, and syncs. It can be repeated. An entry that the
  // tree lacks, or has as another type, is passed over: judging the tree is for its digest.
  Status run();

 private:
  using Use = std::function<Status(const Entry&)>;
  TreeAssembler(Context& context, StagedTree tree, Path file_list, OwnerMapper owners, TouchedPaths touched);

  Result<FileListReader> open_file_list() const;
  Status gather_touched(const OwnerNames& names);
  Result<bool> gather();
  Status for_each_listed(const Use& use) const;
  Status for_each_touched(const Use& use) const;
  Status link_databases();
  Status link_names();

  Context* context_;
  StagedTree tree_;
  Path file_list_;
  OwnerMapper owners_;
  TouchedPaths touched_;
  std::vector<Entry> touched_entries_;  // Of no use once everything is touched.
  std::map<std::string, Path> databases_;
  bool has_links_ = false;
};

}  // namespace rehome::archiving
