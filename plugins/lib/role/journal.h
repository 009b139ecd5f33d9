// A role's journal: what it has done or is about to do in one operation, on this box's disk.
#pragma once

#include <unistd.h>

#include "sdk/cpp/plugin/call.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/parking.h"

namespace rehome {

// `Entries` is a document. A journal that was never saved holds its defaults.
template <class Entries>
class Journal {
 public:
  static Result<Journal> open(Call& call, const HostName& host, std::string_view operation,
                              const HookInfo& role) {
    Journal journal(call, Disk(call.box().data_dir).journal(host, operation, role.name), role.name);
    if (std::optional<Entries> stored = TRY(load_document<Entries>(journal.file_))) {
      journal.entries_ = std::move(*stored);
      journal.exists_ = true;
    }
    return journal;
  }

  // In place of `open`, for one that is known to hold `entries`.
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

  // `step` names the fault point that follows.
  Status save(std::string_view step) {
    TRY(save_document(file_, entries_));
    exists_ = true;
    return call_->fault_point(text("{}.journal.{}", role_, step));
  }

  // In place of removing it, for one that may be wanted as evidence.
  Status park(const Parking& parking) {
    TRY(parking.park(file_));
    return remove();
  }

  // For scratch that only this journal knows of. An earlier try may have removed it and failed to sync that.
  Status remove_with(const Path& scratch) {
    TRY(remove_durably(scratch));
    if (TRY(is_present(scratch.parent_path()))) TRY(sync_directory(scratch.parent_path()));
    return remove();
  }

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
