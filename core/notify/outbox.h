// Every page that has fired on this box and may still matter. Memory has them all, and the disk follows it as
// well as it can, so a failing disk changes nothing but what a restart would know.
#pragma once

#include <map>
#include <set>

#include "core/host/task.h"
#include "core/notify/firing.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// For one writer at a time. Anybody may read meanwhile.
class OutboxFiles {
 public:
  explicit OutboxFiles(Path folder) : folder_(std::move(folder)) {}

  // As Firing::file gives them.
  Result<std::vector<Path>> list() const;
  // Nothing when it is absent; Code::corrupt when it is there and cannot be used.
  Result<std::optional<Firing>> load(const Path& file) const;
  // Code::conflict when the file exists.
  Status create(const Firing& firing) const;
  Status update(const Firing& firing) const;
  Status remove(const Path& file) const;

  Path path_of(const Path& file) const { return folder_ / file; }

 private:
  Path folder_;
};

// Any thread may use it. No method calls a pager or the store.
class Outbox {
 public:
  explicit Outbox(Path folder) : files_(std::move(folder)) {}

  // Fires the rule unless it has fired before, or resolves it. Says whether there is something new to send.
  bool raise(Task& task, const InstanceAlert& raised);
  // For what only this box sees, and so has the box in its key. It fires unless an incident of the rule is
  // open on the host: once an operator has been told that a cause has ended, its return is news.
  bool raise_local(Task& task, InstanceAlert raised);
  // Sends only the resolved page, of an incident that another box raised and cannot resolve.
  bool raise_resolved(Task& task, const InstanceAlert& raised);
  // Each of the host's open incidents that `has_ended` picks.
  bool resolve(Task& task, const HostName& host, const std::function<bool(const Firing&)>& has_ended);
  // Unless it has become unfinished meanwhile.
  void discard(const Task& task, const Path& file);

  // Takes up the files that it does not know and the wiring's pagers, and writes what the disk lacks. Says
  // whether the disk now has everything.
  bool flush(Task& task);
  std::vector<Firing> firings() const;
  bool has_any_for(const HostName& host) const;

  struct Attempt {
    Path file;
    std::string pager;
    Page page;
  };
  // Zero when a page is due for the pager; nothing when none waits for it.
  std::optional<Duration> time_to_attempt(const std::string& pager, Time now) const;
  // Records the try of a page that is due, if one is. Each pager has one attempt at a time.
  std::optional<Attempt> begin_attempt(const Task& task, const std::string& pager, Time now);
  void end_attempt(const Task& task, const Attempt& attempt, const Result<PageReceipt>& answer, Time now);
  // Makes what is waiting due, for one pager or for all, unless the pager has asked for a pause.
  void hurry(const Task& task, Time now, const std::optional<Attempt>& only = std::nullopt);

 private:
  struct Entry {
    Firing firing;
    bool has_file = false;
    bool is_saved = false;
  };

  // `full_subject` is for the log, and has the paths that the page leaves out.
  bool fire(const Task& task, Firing firing, const std::string& full_subject) REQUIRES(mutex_);
  bool is_known(const Task& task, const Path& file) REQUIRES(mutex_);
  std::optional<Time> paused_until(const std::string& pager, Time now) const REQUIRES(mutex_);
  void change(const Task& task, Entry& entry, const std::function<void(Firing&)>& edit) REQUIRES(mutex_);
  void save(const Task& task, Entry& entry) REQUIRES(mutex_);

  OutboxFiles files_;
  mutable Mutex mutex_;
  std::map<Path, Entry> entries_ GUARDED_BY(mutex_);
  std::set<std::string> logged_ GUARDED_BY(mutex_);  // What fired with no pager wired.
};

// Resolves the incidents whose cause has ended, and says whether there were any. Discards what is delivered
// and can never fire again: its record shows that its move is over, its journals are gone, and `may_recur`
// does not pick it. A record that cannot be read leaves its host's pages as they are.
bool sweep_outbox(Task& task, Outbox& outbox, const Disk& disk,
                  const std::function<bool(const Firing&)>& may_recur);

}  // namespace rehome
