#include "core/agent/record_view.h"

#include <future>

#include "core/protocol/records.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

// The main loop does its other work between two batches.
constexpr size_t records_to_a_batch = 256;
// A large batch is shared among threads, since each read from a distant store takes a round trip.
constexpr size_t records_to_a_thread = 16;

using RecordRead = Result<std::optional<Record>>;

std::vector<RecordRead> read_batch(Task& task, const std::vector<HostName>& hosts) {
  std::vector<RecordRead> reads(hosts.size());
  const auto read_from = [&](size_t first) {
    for (size_t i = first; i < std::min(first + records_to_a_thread, hosts.size()); ++i)
      reads[i] = read_record(task, hosts[i]);
  };
  std::vector<std::future<void>> others;
  for (size_t first = records_to_a_thread; first < hosts.size(); first += records_to_a_thread)
    others.push_back(std::async(std::launch::async, read_from, first));
  read_from(0);
  others.clear();
  return reads;
}

}  // namespace

bool is_at_rest(const Record& record) { return !record.move && !record.staging && !record.is_restarting(); }

void RecordView::note_store_answers(bool answers) {
  is_out_of_reach_ = !answers;
  if (!answers) note_announcement();
}

Result<std::optional<std::string>> RecordView::list(Task& task,
                                                    const std::function<bool(const HostName&)>& can_wait) {
  const int64_t announcements = announcements_;
  std::optional<std::string> store_move;
  for (const ListedObject& object : TRY(task.call(hooks::store_list, {"", keys::records})).objects) {
    if (object.key == keys::store_move) store_move = object.stamp;
    const std::optional<HostName> host = keys::name_in<HostName>(object.key, keys::records);
    if (!host) continue;
    Lock lock(mutex_);
    const auto [found, is_new] = entries_.try_emplace(*host);
    if (std::exchange(found->second.stamp, object.stamp) == object.stamp) continue;
    found->second.is_read = false;
    lock.unlock();
    const bool is_for_later = is_new && can_wait(*host);
    lock.lock();
    (is_for_later ? unread_for_later_ : unread_).push_back(*host);
  }
  listed_announcements_ = announcements;
  has_missed_any_ = false;
  return store_move;
}

void RecordView::keep(const Record& record) {
  entries_[record.host].summary = {record.account, record.app,        record.incarnation, record.region,
                                   record.holder,  record.generation, record.revision,    record.wish};
  if (is_at_rest(record) && !record.relocated_from && !record.eviction) {
    busy_.erase(record.host);
  } else {
    busy_.insert_or_assign(record.host, record);
  }
}

std::vector<Record> RecordView::read_some(Task& task) {
  std::vector<HostName> hosts;
  Lock lock(mutex_);
  for (std::deque<HostName>* queue : {&unread_, &unread_for_later_}) {
    for (; !queue->empty() && hosts.size() < records_to_a_batch; queue->pop_front()) {
      if (!entries_[queue->front()].is_read) hosts.push_back(queue->front());
    }
  }
  lock.unlock();
  std::vector<RecordRead> reads = read_batch(task, hosts);
  std::vector<Record> records;
  for (size_t i = 0; i < hosts.size(); ++i) {
    RecordRead& read = reads[i];
    if (!read) task.log(Level::warning, read.error().str());
    if (!read && !failed_with(read, Code::corrupt)) has_missed_any_ = true;
    const Lock each(mutex_);
    Entry& entry = entries_[hosts[i]];
    entry.is_read = read && *read;
    if (!entry.is_read) entry.stamp.clear();
    if (entry.is_read) keep(records.emplace_back(std::move(**read)));
  }
  return records;
}

std::optional<Record> RecordView::read_again(Task& task, const HostName& host) {
  std::optional<Record> record = read_record(task, host).value_or(std::nullopt);
  const Lock lock(mutex_);
  if (!record || record->revision == entries_[host].summary.revision) return std::nullopt;
  keep(*record);
  return record;
}

bool RecordView::has_unread() const {
  const Lock lock(mutex_);
  return !unread_.empty() || !unread_for_later_.empty();
}

Record RecordView::whole(const HostName& host, const RecordSummary& summary) const {
  if (const auto found = busy_.find(host); found != busy_.end()) return found->second;
  return {host,           summary.account,    summary.app,      summary.incarnation, summary.region,
          summary.holder, summary.generation, summary.revision, summary.wish};
}

std::optional<Record> RecordView::find(const HostName& host) const {
  const Lock lock(mutex_);
  const auto found = entries_.find(host);
  if (found == entries_.end() || found->second.summary.revision == 0) return std::nullopt;
  return whole(host, found->second.summary);
}

bool RecordView::is_current(const HostName& host) const {
  if (is_out_of_reach_ || listed_announcements_ != announcements_) return false;
  const Lock lock(mutex_);
  const auto found = entries_.find(host);
  return found != entries_.end() && found->second.is_read;
}

std::vector<Record> RecordView::select(
    const std::function<bool(const HostName&, const RecordSummary&)>& wanted) const {
  const Lock lock(mutex_);
  std::vector<Record> records;
  for (const auto& [host, entry] : entries_) {
    const RecordSummary& summary = entry.summary;
    if (summary.revision != 0 && summary.wish != Wish::deleted && wanted(host, summary))
      records.push_back(whole(host, summary));
  }
  return records;
}

std::vector<Record> RecordView::moving() const {
  const Lock lock(mutex_);
  std::vector<Record> records;
  for (const auto& [host, record] : busy_) {
    if (record.move) records.push_back(record);
  }
  return records;
}

std::vector<HostName> RecordView::hosts_after(const HostName& after, size_t count) const {
  const Lock lock(mutex_);
  std::vector<HostName> hosts;
  for (auto next = entries_.upper_bound(after); next != entries_.end() && hosts.size() < count; ++next)
    hosts.push_back(next->first);
  return hosts;
}

size_t RecordView::size() const {
  const Lock lock(mutex_);
  return entries_.size();
}

}  // namespace rehome
