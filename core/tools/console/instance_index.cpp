#include "core/tools/console/instance_index.h"

#include <Poco/String.h>

#include <set>

#include "core/protocol/records.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/store/keys.h"

namespace rehome::console {
namespace {

std::optional<ListedInstance> summary_of(const Record& record) {
  if (record.wish == Wish::deleted) return std::nullopt;
  return ListedInstance{record.host,
                        record.app,
                        record.holder,
                        record.region,
                        record.wish,
                        record.state(),
                        record.move && record.move->stuck};
}

bool has_words(const ListedInstance& instance, const std::vector<std::string_view>& words) {
  const std::string named = Poco::toLower(
      text(" host:{} app:{} box:{} region:{} ", instance.host, instance.app, instance.box, instance.region));
  const std::string values = Poco::toLower(text(
      "{} {} {} {} {} {} {}", instance.host, instance.app, instance.box, instance.region, instance.wanted,
      instance.move_state == State::none ? "" : name_of(instance.move_state), instance.stuck ? "stuck" : ""));
  return std::ranges::all_of(words, [&](std::string_view word) {
    return values.find(word) != std::string::npos || named.find(text(" {} ", word)) != std::string::npos;
  });
}

int urgency_of(const ListedInstance* instance) {
  if (instance->stuck) return 2;
  return instance->move_state == State::none ? 0 : 1;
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
    entry = {object.stamp, record ? summary_of(*record) : std::nullopt, is_unreadable};
  }
  std::erase_if(entries_, [&](const auto& entry) { return !listed.contains(entry.first); });
  return {};
}

InstancePage InstanceIndex::page(const InstanceQuery& query) const {
  const std::string search = Poco::toLower(query.search);
  const std::vector<std::string_view> words = split(search, ' ');
  InstancePage page{.complete = is_complete_};
  std::vector<const ListedInstance*> found;
  for (const auto& [host, entry] : entries_) {
    if (entry.is_unreadable) page.unreadable.push_back(host);
    if (entry.instance && has_words(*entry.instance, words)) found.push_back(&*entry.instance);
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
