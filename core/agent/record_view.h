// This agent's view of the records: the newest that it has read of each. The main loop keeps it up to date. A
// wake uses it in place of the store for as long as it is current, which is while the store has announced no
// change that the view lacks.
#pragma once

#include <atomic>
#include <deque>

#include "core/host/task.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// Whether nothing is under way for the instance.
bool is_at_rest(const Record& record);

// What the view keeps of a record that is at rest. A whole one is ten times as large.
struct RecordSummary {
  std::string account;
  AppName app;
  Incarnation incarnation;
  Region region;
  BoxName holder;
  int64_t generation = 0;
  int64_t revision = 0;
  Wish wish = Wish::running;
};

// Any thread may use it, but only the main loop calls list(), read_some() and read_again().
class RecordView {
 public:
  // Call these when the serial has changed, and when a wait on it has failed or succeeded.
  void note_announcement() { ++announcements_; }
  void note_store_answers(bool answers);

  // Finds out which records have changed, for read_some(). Those of which `can_wait` says so are read last,
  // unless they change again. Returns the stamp of the announcement of a store move, if there is one.
  Result<std::optional<std::string>> list(Task& task, const std::function<bool(const HostName&)>& can_wait);
  // Reads the next few of those, and returns them. Errors are logged.
  std::vector<Record> read_some(Task& task);
  // Reads one record without a listing. Returns it if it has changed.
  std::optional<Record> read_again(Task& task, const HostName& host);
  bool has_unread() const;
  // Whether a read has failed since the last listing, so that another listing is needed.
  bool has_missed_any() const { return has_missed_any_; }

  // A record that is at rest lacks its `last`, `history`, `recent` and `restart`.
  std::optional<Record> find(const HostName& host) const;
  bool is_current(const HostName& host) const;
  bool is_store_out_of_reach() const { return is_out_of_reach_; }
  // Returns the records of the instances that are not deleted, and that `wanted` accepts. It must not use
  // the view.
  std::vector<Record> select(const std::function<bool(const HostName&, const RecordSummary&)>& wanted) const;
  std::vector<Record> moving() const;
  // Returns up to `count` hosts, in order, that sort after `after`.
  std::vector<HostName> hosts_after(const HostName& after, size_t count) const;
  size_t size() const;

 private:
  struct Entry {
    RecordSummary summary;  // Its revision is 0 until the record has been read.
    std::string stamp;      // In the last listing. Empty after a read has failed.
    bool is_read = false;   // Since that stamp was seen.
  };

  void keep(const Record& record) REQUIRES(mutex_);
  Record whole(const HostName& host, const RecordSummary& summary) const REQUIRES(mutex_);

  std::atomic<int64_t> announcements_ = 1;
  std::atomic<int64_t> listed_announcements_ = 0;
  std::atomic<bool> is_out_of_reach_ = false;
  std::atomic<bool> has_missed_any_ = false;
  mutable Mutex mutex_;
  std::map<HostName, Entry> entries_ GUARDED_BY(mutex_);
  std::map<HostName, Record> busy_ GUARDED_BY(mutex_);  // The records that a summary cannot stand for.
  // These two may also name a record that has been read since.
  std::deque<HostName> unread_ GUARDED_BY(mutex_);
  std::deque<HostName> unread_for_later_ GUARDED_BY(mutex_);
};

}  // namespace rehome
