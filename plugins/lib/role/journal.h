// A role's journal: a file on this box that records what the role has done, or is about to do, in one
// operation (a move or a lane). After a crash the next pass continues from it. While the file exists, the
// agent keeps asking the role to settle the operation; see RoleRequest::settle.
#pragma once

#include <unistd.h>

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/parking.h"

namespace rehome {

// The in-memory copy of one journal. `Entries` is a versioned document, reached through `*` and `->`. Changes
// are lost unless `save` is called, and two objects for the same file do not see each other's changes. It is
// not thread-safe, and must not outlive `call`.
template <class Entries>
class Journal {
 public:
  // Reads the journal. If there is no file, the entries have their default values and `exists` is false.
  // Fails if the file is damaged or has a newer format.
  static Result<Journal> open(Call& call, const HostName& host, std::string_view operation,
                              const HookInfo& role) {
    Journal journal(call, Disk(call.box().data_dir).journal(host, operation, role.name), role.name);
    if (std::optional<Entries> stored = TRY(load_document<Entries>(journal.file_))) {
      journal.entries_ = std::move(*stored);
      journal.exists_ = true;
    }
    return journal;
  }

  // Like `open`, but skips the read. The caller must know that the file holds `entries`.
  static Journal resume(Call& call, const HostName& host, std::string_view operation, const HookInfo& role,
                        Entries entries) {
    Journal journal(call, Disk(call.box().data_dir).journal(host, operation, role.name), role.name);
    journal.entries_ = std::move(entries);
    journal.exists_ = true;
    return journal;
  }

  bool exists() const { return exists_; }
  Entries& operator*() { return entries_; }
  const Entries& operator*() const { return entries_; }
  Entries* operator->() { return &entries_; }
  const Entries* operator->() const { return &entries_; }

  // Replaces the file atomically and durably, and then passes the fault point ROLE.journal.STEP.
  Status save(std::string_view step) {
    TRY(save_document(file_, entries_));
    exists_ = true;
    return call_->fault_point(text("{}.journal.{}", role_, step));
  }

  // Parks the file instead of deleting it, for a journal that a person may need as evidence.
  Status park(const Parking& parking) {
    TRY(parking.park(file_));
    return remove();
  }

  // Removes a scratch directory that only this journal knows of, and then the journal. The parent is synced
  // even if the directory is absent, because an earlier attempt may have removed it and failed to sync.
  Status remove_with(const Path& scratch) {
    TRY(remove_durably(scratch));
    if (TRY(is_present(scratch.parent_path()))) TRY(sync_directory(scratch.parent_path()));
    return remove();
  }

  // Deletes the file, and the host's journal folder if that is then empty.
  Status remove() {
    TRY(remove_durably(temporary_of(file_)));
    TRY(remove_durably(file_));
    ::rmdir(file_.parent_path().c_str());
    exists_ = false;
    return call_->fault_point(text("{}.journal.removed", role_));
  }

 private:
  Journal(Call& call, Path file, const char* role) : call_(&call), file_(std::move(file)), role_(role) {}

  Call* call_;
  Path file_;
  const char* role_;
  Entries entries_;
  bool exists_ = false;
};

}  // namespace rehome
