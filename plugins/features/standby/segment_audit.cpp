#include "plugins/features/standby/segment_audit.h"

#include <algorithm>

#include "plugins/lib/transfer/segments.h"
#include "sdk/internal/store/keys.h"

namespace rehome::standby {
namespace {

constexpr Duration between_reads = 7 * 24h;

std::vector<Segment> segments_of(const std::vector<Round>& rounds) {
  std::vector<Segment> all;
  for (const Round& round : rounds) {
    all.insert(all.end(), round.database_segments.begin(), round.database_segments.end());
    all.insert(all.end(), round.file_segments.begin(), round.file_segments.end());
  }
  return all;
}

}  // namespace

SegmentAudit::Checks& SegmentAudit::checks_of(const HostName& host) {
  const Lock lock(mutex_);
  return checks_[host];
}

void SegmentAudit::forget(const HostName& host) {
  const Lock lock(mutex_);
  checks_.erase(host);
}

Result<bool> SegmentAudit::finds_intact(Call& call, const Key& key, const HostName& host, const LaneId& lane,
                                        const Sender& sender, Duration budget) {
  std::map<std::string, ListedObject> listed;
  const ListRequest all{sender.store(), keys::lane(host, lane)};
  for (const ListedObject& object : TRY(call.call(hooks::store_list, all)).objects)
    listed[object.key] = object;
  Checks& checks = checks_of(host);
  std::erase_if(checks, [&](const auto& check) { return !listed.contains(check.first); });

  // A bucket's lifecycle rule may remove the first round of a lane that has lasted.
  std::vector<Segment> due = segments_of(sender.rounds());
  if (std::ranges::any_of(due, [&](const Segment& each) { return listed[each.key].size != each.size; }))
    return false;
  const Time now = call.now();
  std::erase_if(due, [&](const Segment& each) {
    const Check& check = checks[each.key];
    return check.stamp == listed[each.key].stamp && now - check.at < between_reads;
  });
  // Those that were read before go first, since most of them are due because they have changed.
  std::stable_partition(due.begin(), due.end(),
                        [&](const Segment& each) { return !checks[each.key].stamp.empty(); });

  const Stopwatch clock;
  for (const Segment& segment : due) {
    const Status read =
        receive_segments(call, key, sender.store(), {segment}, [](std::string_view) { return Status(); });
    if (failed_with(read, Code::corrupt)) return false;
    TRY(call.check_not_cancelled());
    if (read) checks[segment.key] = {listed[segment.key].stamp, now};
    // A store that cannot be read just now must not keep the copy from being brought up to date.
    if (!read) call.log(Level::warning, text("{}: cannot check the standby copy: {}", host, read.error()));
    if (!read || clock.elapsed() >= budget) break;
  }
  return true;
}

}  // namespace rehome::standby
