// The last step in making a tree, for archive.assemble and archive.copy. It does what TreeBuilder leaves out:
// hard links, databases, owners, xattrs, modes and mtimes.
#pragma once

#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/owners.h"
#include "plugins/data/archive/staged_tree.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::archiving {

// Call plan(), and then run(). Not thread-safe.
class TreeAssembler {
 public:
  // Finds the entries to work on and maps their owners, without changing the tree. `file_list` lists the
  // entries of the tree at `top`.
  //
  // Entries other than the `touched` ones and the databases are assumed to be complete from an earlier run.
  // That holds only if owners() is the same as it was then; otherwise call cover_everything(). If `linkless`
  // is given, from the earlier run, little more than the touched entries is read from the file list.
  //
  // Fails if an owner cannot be mapped, and with Code::corrupt if the file list is missing or damaged.
  static Result<TreeAssembler> plan(Context& context, const Path& top, const Path& file_list,
                                    const std::vector<DatabaseFile>& databases, OwnerMapper owners,
                                    TouchedPaths touched = TouchedPaths::everything(),
                                    const std::optional<OwnerNames>& linkless = {});

  // A digest of how owners are mapped. See OwnerMapper::summary().
  Digest owners() const { return owners_.summary(); }
  const std::vector<Note>& left_out() const { return owners_.left_out(); }
  // Returns the owners' names for the next plan(), or nothing if the tree has hard links.
  std::optional<OwnerNames> linkless() const {
    return has_links_ ? std::nullopt : std::optional(owners_.names());
  }
  // Makes run() visit every entry.
  void cover_everything() { touched_ = TouchedPaths::everything(); }

  // Makes the links, sets owners, xattrs, modes and mtimes, and syncs. It is idempotent. It skips an entry
  // that is missing from the tree or has another type there, since the tree's digest will detect that.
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
  std::vector<Entry> touched_entries_;  // Unused once everything counts as touched.
  std::map<std::string, Path> databases_;
  bool has_links_ = false;
};

}  // namespace rehome::archiving
