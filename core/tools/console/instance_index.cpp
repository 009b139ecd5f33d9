#include "core/tools/console/instance_index.h"

#include <Poco/String.h>

#include <set>

#include "core/protocol/records.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/store/keys.h"

namespace rehome::console {
namespace {

constexpr int64_t page_size = 50;

bool has_failed(const InstanceStatus& instance) {
  const auto is_past_failure = [](const Problem& problem) {
    return problem.kind == ProblemKind::move_went_back || problem.kind == ProblemKind::writes_dropped ||
           problem.kind == ProblemKind::restart_failed;
  };
  return (instance.move && instance.move->failed) || std::ranges::any_of(instance.problems, is_past_failure);
}

bool has_words(const InstanceStatus& instance, const std::vector<std::string_view>& words) {
  const std::string named = Poco::toLower(text(" host:{} app:{} box:{} region:{} health:{} ", instance.host,
                                               instance.app, instance.box, instance.region, instance.health));
  const std::string values =
      Poco::toLower(text("{} {} {} {} {} {} {} {}", instance.host, instance.app, instance.box,
                         instance.region, instance.wanted, instance.move ? name_of(instance.move_state) : "",
                         instance.stuck ? "stuck" : "", has_failed(instance) ? "failed" : ""));
  // The health must match from its beginning, so that "healthy" does not find the unhealthy.
  return std::ranges::all_of(words, [&](std::string_view word) {
    return values.find(word) != std::string::npos || named.find(text(" {} ", word)) != std::string::npos ||
           name_of(instance.health).starts_with(word);
  });
}

int urgency_of(const InstanceStatus* instance) {
  if (!instance->problems.empty() && instance->problems.front().severity == Severity::error) return 3;
  if (instance->needs_attention()) return 2;
  return instance->move ? 1 : 0;
}

}  // namespace

Status InstanceIndex::refresh(Context& context, const Deadline& deadline,
                              const std::function<void(const Record&)>& on_record) {
  std::set<HostName> listed;
  is_complete_ = true;
  for (const ListedObject& object : TRY(context.call(hooks::store_list, {"", keys::records})).objects) {
    const std::optional<HostName> host = keys::name_in<HostName>(object.key, keys::records);
    if (!host) continue;
    listed.insert(*host);
    Entry& entry = entries_[*host];
    if (entry.stamp == object.stamp) continue;
    is_complete_ = !deadline.passed();
    if (!is_complete_) continue;
    const Result<std::optional<Record>> read = read_record(context, *host);
    const bool is_unreadable = failed_with(read, Code::corrupt);
    const std::optional<Record> record = is_unreadable ? std::nullopt : TRY(read);
    if (record) on_record(*record);
    entry = {object.stamp, record && record->wish != Wish::deleted ? record : std::nullopt, is_unreadable};
  }
  std::erase_if(entries_, [&](const auto& entry) { return !listed.contains(entry.first); });
  return {};
}

Result<FleetSnapshot> InstanceIndex::snapshot(Context& context, const Config& config) const {
  std::vector<Record> records;
  std::vector<HostName> unreadable;
  for (const auto& [host, entry] : entries_) {
    if (entry.is_unreadable) unreadable.push_back(host);
    if (entry.record) records.push_back(*entry.record);
  }
  FleetSnapshot snapshot = TRY(read_snapshot(context, config, records));
  snapshot.unreadable = std::move(unreadable);
  return snapshot;
}

InstancePage search_instances(const FleetSnapshot& snapshot, const InstanceQuery& query) {
  const std::string search = Poco::toLower(query.search);
  const std::vector<std::string_view> words = split(search, ' ');
  InstancePage page{.unreadable = snapshot.unreadable};
  std::vector<const InstanceStatus*> found;
  for (const InstanceStatus& instance : snapshot.instances) {
    if ((!query.health || instance.health == query.health) &&
        (!query.needs_attention || instance.needs_attention()) && has_words(instance, words))
      found.push_back(&instance);
  }
  std::ranges::stable_sort(found, std::greater(), urgency_of);
  page.total = std::ssize(found);
  page.pages = std::max<int64_t>(1, (page.total + page_size - 1) / page_size);
  page.page = std::min(query.page, page.pages);
  for (int64_t at = (page.page - 1) * page_size; at < std::min(page.total, page.page * page_size); ++at)
    page.instances.push_back(*found.at(static_cast<size_t>(at)));
  return page;
}

}  // namespace rehome::console
