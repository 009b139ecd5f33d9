#include "plugins/data/archive/complete.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>

#include <cerrno>

#include "plugins/data/archive/describe.h"
#include "plugins/data/archive/dresser.h"

namespace rehome::archiving {
namespace {

Status link_to(Tree& tree, const Entry& entry, const Present& original) {
  const std::optional<Place> place = TRY(tree.find(entry.path));
  if (!place) return {};
  if (const std::optional<struct stat> there = TRY(tree.inspect(*place, entry.path))) {
    if (inode_of(*there) == inode_of(original.status)) return {};
    TRY(tree.clear(*place, entry.path));
  }
  const Place& from = original.place;
  if (::linkat(from.directory, from.name.c_str(), place->directory, place->name.c_str(), 0) == 0) return {};
  return tree.failed("cannot make the hard link", entry.path);
}

Status link_database(Tree& tree, const Entry& entry, const Path& file) {
  Present staged{.place = {AT_FDCWD, file}};
  if (::lstat(file.c_str(), &staged.status) != 0) return os_error(errno, "cannot inspect", shown(file, ""));
  return link_to(tree, entry, staged);
}

}  // namespace

Completion::Completion(Context& context, Tree tree, Path ledger, Owners owners, Touched touched)
    : context_(&context),
      tree_(std::move(tree)),
      ledger_(std::move(ledger)),
      owners_(std::move(owners)),
      touched_(std::move(touched)) {}

Result<Completion> Completion::plan(Context& context, const Path& top, const Path& ledger,
                                    const std::vector<DatabaseFile>& databases, Owners owners,
                                    Touched touched, const std::optional<OwnerNames>& linkless) {
  Completion completion(context, TRY(Tree::open(top)), ledger, std::move(owners), std::move(touched));
  for (const DatabaseFile& database : databases) {
    completion.databases_[database.path] = database.file;
    completion.touched_.add(database.path.native());
  }
  if (linkless && !completion.touched_.is_everything()) {
    TRY(completion.gather_touched(*linkless));
    if (!completion.has_links_) return completion;
  }
  for (bool again = true; again;) again = TRY(completion.gather());
  return completion;
}

Status Completion::gather_touched(const OwnerNames& names) {
  TRY(owners_.look_up(names));
  std::vector<std::string_view> paths(touched_.paths().begin(), touched_.paths().end());
  std::ranges::sort(paths, comes_before);
  LedgerReader ledger = TRY(open_ledger());
  for (const std::string_view path : paths) {
    TRY(ledger.skip_to(path));
    if (!ledger.current() || ledger.current()->entry.path != path) continue;
    const Entry& entry = touched_entries_.emplace_back(ledger.current()->entry);
    has_links_ = has_links_ || entry.kind == Kind::link;
    if (entry.kind != Kind::link) TRY(owners_.of(entry, tree_.top()));
  }
  return {};
}

// The names of one inode are touched together. Says whether that took in more, which it may have passed.
Result<bool> Completion::gather() {
  bool grew = false;
  touched_entries_.clear();
  TRY(for_each_listed([&](const Entry& entry) -> Status {
    has_links_ = has_links_ || entry.kind == Kind::link;
    if (entry.kind != Kind::link) {
      TRY(owners_.of(entry, tree_.top()));
    } else if (touched_.has(entry.path) != touched_.has(entry.target)) {
      touched_.add(entry.path);
      touched_.add(entry.target);
      grew = true;
    }
    if (!touched_.is_everything() && touched_.has(entry.path)) touched_entries_.push_back(entry);
    return {};
  }));
  return grew && !touched_.is_everything();
}

Result<LedgerReader> Completion::open_ledger() const {
  std::optional<LedgerReader> ledger = TRY(LedgerReader::open(ledger_));
  if (!ledger)
    return failure(Code::corrupt, "{} is missing or damaged; the files must be staged anew", ledger_);
  return std::move(*ledger);
}

Status Completion::for_each_listed(const Use& use) const {
  LedgerReader ledger = TRY(open_ledger());
  while (ledger.current()) {
    TRY(context_->carry_on());
    TRY(use(ledger.current()->entry));
    TRY(ledger.next());
  }
  return {};
}

Status Completion::for_each_touched(const Use& use) const {
  if (touched_.is_everything()) return for_each_listed(use);
  for (const Entry& entry : touched_entries_) {
    TRY(context_->carry_on());
    TRY(use(entry));
  }
  return {};
}

Status Completion::link_databases() {
  std::map<std::string, Path> unplaced = databases_;
  if (unplaced.empty()) return {};
  TRY(for_each_touched([&](const Entry& entry) -> Status {
    if (entry.kind != Kind::database) return {};
    const auto staged = unplaced.extract(entry.path);
    return staged ? link_database(tree_, entry, staged.mapped()) : Status();
  }));
  if (unplaced.empty()) return {};
  return failure(Code::corrupt, "the rounds of files have no place for the database {}",
                 shown(unplaced.begin()->first, ""));
}

Status Completion::link_names() {
  Tree originals = TRY(Tree::open(tree_.top()));
  return for_each_touched([&](const Entry& entry) -> Status {
    if (entry.kind != Kind::link) return {};
    const std::optional<Present> original = TRY(originals.find_present(entry.target));
    return original && !S_ISDIR(original->status.st_mode) ? link_to(tree_, entry, *original) : Status();
  });
}

Status Completion::carry_out() {
  TRY(link_databases());
  TRY(link_names());
  TRY(context_->fault_point("archive.linked"));
  Dresser dresser(tree_, owners_);
  TRY(for_each_touched([&](const Entry& entry) { return dresser.take(entry); }));
  TRY(dresser.finish());
  return tree_.sync(touched_);
}

}  // namespace rehome::archiving
