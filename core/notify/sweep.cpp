#include "core/notify/outbox.h"

#include <algorithm>

#include "core/notify/rules.h"
#include "core/protocol/records.h"

namespace rehome {
namespace {

bool may_have_journal(const Disk& disk, const Page& page) {
  const Result<std::vector<std::string>> names = list_directory(disk.journals() / page.host.str());
  return !names || std::ranges::any_of(
                       *names, [&](const std::string& name) { return name.starts_with(page.move + "."); });
}

}  // namespace

bool sweep_outbox(Task& task, Outbox& outbox, const Disk& disk,
                  const std::function<bool(const Firing&)>& may_recur) {
  // Taken first, so that each record is newer than the firings that it is held against.
  std::map<HostName, std::vector<Firing>> by_host;
  for (Firing& firing : outbox.firings()) by_host[firing.page.host].push_back(std::move(firing));

  bool resolved = false;
  for (const auto& [host, firings] : by_host) {
    const Result<std::optional<Record>> record = read_record(task, host);
    if (!record) continue;
    for (const Firing& firing : firings) {
      const auto is_this_one = [&](const Firing& other) {
        return other.file() == firing.file() && other.page.time == firing.page.time;
      };
      if (firing.is_open() && cause_has_ended(*record, firing))
        resolved = outbox.resolve(task, host, is_this_one) || resolved;
      if (firing.is_finished() && !shows_move_of(*record, firing) && !may_recur(firing) &&
          !may_have_journal(disk, firing.page)) {
        outbox.discard(task, firing.file());
      }
    }
  }
  return resolved;
}

}  // namespace rehome
