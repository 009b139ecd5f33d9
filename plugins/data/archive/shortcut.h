// Which parts of a tree are still as an outline has them, so that a scan need not go there.
#pragma once

#include "plugins/data/archive/ledger.h"
#include "plugins/data/archive/outline.h"

namespace rehome::archiving {

class Shortcut {
 public:
  // An entry with all that is below it.
  struct Unchanged {
    const Digest& digest;
    int64_t entries;
    int64_t bytes;
    Extent lines;  // Of the ledger.
  };

  // Takes an lstat of every path, on several cores. Nothing unless there is an outline of this very ledger,
  // and of the same scope.
  static Result<std::optional<Shortcut>> find(const Context& context, Outlines& outlines, const Path& ledger,
                                              const Scope& scope);

  const LedgerFile& ledger() const { return ledger_; }
  // The ledger without what is unchanged.
  Result<LedgerReader> rest_of_ledger() const;

  // A walk asks this of each name, and tells of each directory that it enters, in its order.
  std::optional<Unchanged> pass_over(const std::string& directory, std::string_view name);
  void enter(const std::string& directory);
  // After the walk. Otherwise something has vanished since its lstat, and `rest_of_ledger` lacked it.
  bool has_passed_all() const { return to_pass_ == 0; }

 private:
  struct Entered {
    std::string path;
    size_t next = 0;
    size_t end = 0;
  };

  Shortcut(std::shared_ptr<const Outline> outline, LedgerFile ledger, std::vector<char> is_same);

  std::shared_ptr<const Outline> outline_;
  LedgerFile ledger_;
  std::vector<char> is_unchanged_;  // By node.
  std::vector<size_t> changed_;
  size_t to_pass_ = 0;
  std::vector<Entered> entered_;
  std::optional<size_t> latest_ = 0;  // The node of the name that was asked about last.
};

}  // namespace rehome::archiving
