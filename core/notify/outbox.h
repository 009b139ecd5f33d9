// The page outbox: every page that has fired on this box and may still have to be sent, resolved or
// recognised as a duplicate. The agent adds pages to it and sends those that are due. `rehome page list`
// reads its files.
//
// The copy in memory is the authority, and each change is also written durably to a file. If the disk fails,
// pages still go out, and the write is retried. Only a restart during that time loses anything.
#pragma once

#include <map>
#include <set>

#include "core/host/task.h"
#include "core/notify/firing.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// The outbox's folder, which has a subfolder for each host and a file for each firing. Each `file` is a
// relative path, as Firing::file returns it.
//
// Only one thread or process may write at a time, but anybody may read meanwhile. A write is atomic, and
// durable when it succeeds.
class OutboxFiles {
 public:
  explicit OutboxFiles(Path folder) : folder_(std::move(folder)) {}

  // Returns all files. A host's folder that cannot be listed is returned as if it were a file.
  Result<std::vector<Path>> list() const;

  // Returns nothing if the file is absent. Fails with Code::corrupt if it exists but cannot be used.
  Result<std::optional<Firing>> load(const Path& file) const;

  // Fails with Code::conflict if the file exists.
  Status create(const Firing& firing) const;

  // Writes the file, whether or not it exists.
  Status update(const Firing& firing) const;

  // Also removes the host's folder, if that is then empty.
  Status remove(const Path& file) const;

  Path path_of(const Path& file) const { return folder_ / file; }

 private:
  Path folder_;
};

// Thread-safe. No method calls a pager or the store, but most write to the disk while they hold the mutex.
// Disk errors are logged and not returned. The methods that raise or resolve return whether there is
// something new to send.
class Outbox {
 public:
  // Reads nothing. Call `flush` to load the pages of an earlier run.
  explicit Outbox(Path folder) : files_(std::move(folder)) {}

  // Fires the alert, unless it has fired before with the same host, move, rule and occasion. With no pager
  // wired, the alert is only logged. If Alert::ended is set, this resolves the rule's open incidents instead.
  bool raise(Task& task, const InstanceAlert& raised);

  // Fires an alert about something that only this box sees, so the page's key includes the box. It fires
  // unless an incident of the rule is open for the host. Unlike `raise`, it fires again after that is
  // resolved, because an operator who was told that a cause has ended must hear that it is back.
  bool raise_local(Task& task, InstanceAlert raised);

  // Sends only the resolved page, for an incident that another box raised and can no longer resolve.
  bool raise_resolved(Task& task, const InstanceAlert& raised);

  // Resolves each of the host's open incidents for which `has_ended` returns true. `has_ended` runs with the
  // mutex held, so it must not call the outbox.
  bool resolve(Task& task, const HostName& host, const std::function<bool(const Firing&)>& has_ended);

  // Forgets a firing and removes its file, so that its rule can fire again. Does nothing unless the firing is
  // finished, which may have changed since the caller looked.
  void discard(const Task& task, const Path& file);

  // Loads the files that are not in memory yet, adapts each firing to the wired pagers, and writes whatever
  // the disk lacks. Returns whether every firing is now on disk.
  bool flush(Task& task);

  // Returns a snapshot of all firings.
  std::vector<Firing> firings() const;
  bool has_any_for(const HostName& host) const;

  // A page that the caller is to send to one pager.
  struct Attempt {
    Path file;
    std::string pager;
    Page page;
  };

  // Returns the time until a page is due for the pager, which is zero if one is due now. Returns nothing if
  // no page is waiting for it.
  std::optional<Duration> time_to_attempt(const std::string& pager, Time now) const;

  // Picks the most urgent page that is due for the pager, if there is one, and records the attempt. The
  // caller sends the page and then calls `end_attempt`. It must make only one attempt at a time for each
  // pager.
  std::optional<Attempt> begin_attempt(const Task& task, const std::string& pager, Time now);

  // Records the pager's answer, and schedules what follows from it.
  void end_attempt(const Task& task, const Attempt& attempt, const Result<PageReceipt>& answer, Time now);

  // Skips the backoff: makes every waiting delivery due now, or only the one that `only` names. A pause that
  // a pager has asked for still applies.
  void hurry(const Task& task, Time now, const std::optional<Attempt>& only = std::nullopt);

 private:
  struct Entry {
    Firing firing;
    bool has_file = false;  // The file exists, so it is updated and not created.
    bool is_saved = false;  // The file is up to date.
  };

  // Adds the firing unless it is known. `full_subject` is for the log, and has the paths that the page omits.
  bool fire(const Task& task, Firing firing, const std::string& full_subject) REQUIRES(mutex_);

  // Returns whether the firing is in memory, after loading it from its file if need be.
  bool is_known(const Task& task, const Path& file) REQUIRES(mutex_);

  // Returns the end of the pause that the pager has asked for, if one is running.
  std::optional<Time> paused_until(const std::string& pager, Time now) const REQUIRES(mutex_);

  // Applies `edit`, and saves the entry if it has changed or was not saved before.
  void change(const Task& task, Entry& entry, const std::function<void(Firing&)>& edit) REQUIRES(mutex_);
  void save(const Task& task, Entry& entry) REQUIRES(mutex_);

  OutboxFiles files_;
  mutable Mutex mutex_;
  std::map<Path, Entry> entries_ GUARDED_BY(mutex_);

  // The alerts that were raised with no pager wired, so that each is logged only once.
  std::set<std::string> logged_ GUARDED_BY(mutex_);
};

// Compares the outbox with the records in the store. Resolves each incident whose cause has ended, and
// returns whether there were any.
//
// It also discards each finished firing that can never fire again: the record does not show its move in
// flight, this box's journals of that move are gone, and `may_recur` returns false for it. If a record cannot
// be read, the pages of that host stay as they are.
bool sweep_outbox(Task& task, Outbox& outbox, const Disk& disk,
                  const std::function<bool(const Firing&)>& may_recur);

}  // namespace rehome
