#include "core/notify/outbox.h"

#include <unistd.h>

#include <algorithm>

#include "core/host/wiring.h"
#include "core/notify/rules.h"
#include "core/protocol/records.h"
#include "sdk/internal/store/document.h"

namespace rehome {
namespace {

template <class AnyFiring>
auto* delivery_to(AnyFiring& firing, const std::string& pager) {
  const auto found = std::ranges::find(firing.deliveries, pager, &Delivery::pager);
  return found != firing.deliveries.end() ? &*found : nullptr;
}

// Returns a sort key, lowest first: first deliveries before repeats, incidents before warnings, and then by
// age.
auto urgency(const Firing& firing, const Delivery& delivery) {
  return std::tuple(delivery.receipt.has_value(), firing.page.level != PageLevel::incident, firing.page.time);
}

bool may_have_journal(const Disk& disk, const Page& page) {
  const Result<std::vector<std::string>> names = list_directory(disk.journals() / page.host.str());
  return !names || std::ranges::any_of(
                       *names, [&](const std::string& name) { return name.starts_with(page.move + "."); });
}

}  // namespace

Result<std::vector<Path>> OutboxFiles::list() const {
  std::vector<Path> files;
  for (const std::string& host : TRY(list_directory(folder_))) {
    const Result<std::vector<std::string>> names = list_directory(folder_ / host);
    // List the folder itself, so that `load` reports it as unreadable and the other hosts' pages are still
    // found.
    if (!names) files.emplace_back(host);
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
      if (!name.starts_with('.')) files.push_back(Path(host) / name);
    }
  }
  return files;
}

Result<std::optional<Firing>> OutboxFiles::load(const Path& file) const {
  const Path path = path_of(file);
  if (!TRY(is_present(path))) return std::nullopt;
  Result<std::optional<Firing>> firing = load_document<Firing>(path);
  if (!firing && !failed_with(firing, Code::corrupt)) return unreadable(path.native(), firing.error().str());
  if (firing && *firing && (*firing)->file() != file)
    return unreadable(path.native(), "it is another host's, move's or rule's");
  return firing;
}

Status OutboxFiles::create(const Firing& firing) const {
  const Path path = path_of(firing.file());
  const Path draft = path.parent_path() / ".new";
  TRY(save_document(draft, firing));
  Status published = rename_durably(draft, path);
  if (!published) ::unlink(draft.c_str());
  return published;
}

Status OutboxFiles::update(const Firing& firing) const {
  return save_document(path_of(firing.file()), firing);
}

Status OutboxFiles::remove(const Path& file) const {
  TRY(remove_durably(path_of(file)));
  ::rmdir(path_of(file).parent_path().c_str());
  return {};
}

bool Outbox::raise(Task& task, const InstanceAlert& raised) {
  if (raised.alert.ended) {
    return resolve(task, raised.host, [&](const Firing& firing) {
      return firing.page.rule == raised.alert.rule &&
             (raised.move.empty() || firing.page.move == raised.move);
    });
  }
  Firing firing = Firing::of(raised, task.wiring().config().box.name, task.now());
  const Lock lock(mutex_);
  return fire(task, std::move(firing), raised.alert.subject);
}

bool Outbox::raise_local(Task& task, InstanceAlert raised) {
  const Time now = task.now();
  const Lock lock(mutex_);
  for (const auto& [file, entry] : entries_) {
    const Firing& earlier = entry.firing;
    if (earlier.page.host != raised.host || earlier.page.rule != raised.alert.rule) continue;
    if (earlier.is_open()) return false;
    if (earlier.page.move == raised.move)
      raised.alert.occasion = std::max(raised.alert.occasion, earlier.occasion + 1);
  }
  Firing firing = Firing::of(raised, task.wiring().config().box.name, now);
  firing.page.key += text("@{}", firing.page.box);
  return fire(task, std::move(firing), raised.alert.subject);
}

bool Outbox::raise_resolved(Task& task, const InstanceAlert& raised) {
  Firing firing = Firing::of(raised, task.wiring().config().box.name, task.now());
  firing.resolved_at = firing.page.time;
  for (const std::string& pager : task.wiring().observers_of(hooks::page))
    firing.deliveries.push_back({.pager = pager, .firing = false, .next_attempt = firing.page.time});
  const Lock lock(mutex_);
  return !firing.deliveries.empty() && fire(task, std::move(firing), raised.alert.subject);
}

bool Outbox::fire(const Task& task, Firing firing, const std::string& full_subject) {
  const Path file = firing.file();
  if (is_known(task, file)) return false;
  const Page& page = firing.page;
  const std::vector<std::string> pagers = task.wiring().observers_of(hooks::page);
  if (pagers.empty()) {
    if (logged_.insert(text("{}/{}/{}", page.host, page.move, page.rule)).second)
      task.log(Level::warning, text("{}: {} (no pager is wired)", page.host, full_subject));
    return false;
  }
  task.log(Level::warning, text("paging {}: {}: {}", join(pagers), page.host, full_subject));
  firing.update_pagers(pagers, page.time);
  save(task, entries_[file] = {std::move(firing)});
  return true;
}

// A corrupt file is left for an operator, and its firing counts as unknown. Sending a page twice does less
// harm than never sending it.
bool Outbox::is_known(const Task& task, const Path& file) {
  if (entries_.contains(file)) return true;
  Result<std::optional<Firing>> found = files_.load(file);
  if (found && *found) entries_[file] = {std::move(**found), true, true};
  if (failed_with(found, Code::corrupt))
    task.log(Level::warning, text("{}; its page is kept in memory until you remove it", found.error()));
  return found && *found;
}

bool Outbox::resolve(Task& task, const HostName& host, const std::function<bool(const Firing&)>& has_ended) {
  if (!has_any_for(host)) return false;
  const Time now = task.now();
  const Lock lock(mutex_);
  bool any = false;
  for (auto& [file, entry] : entries_) {
    if (entry.firing.page.host != host || !entry.firing.is_open() || !has_ended(entry.firing)) continue;
    task.log(Level::info, text("resolved: {}", entry.firing.page.subject));
    change(task, entry, [&](Firing& firing) { firing.resolve(now); });
    any = true;
  }
  return any;
}

void Outbox::discard(const Task& task, const Path& file) {
  const Lock lock(mutex_);
  const auto found = entries_.find(file);
  if (found == entries_.end() || !found->second.firing.is_finished()) return;
  const Status removed = found->second.has_file ? files_.remove(file) : Status();
  if (removed) entries_.erase(found);
  if (!removed) task.log(Level::warning, text("a delivered page stays in the outbox: {}", removed.error()));
}

bool Outbox::flush(Task& task) {
  const std::vector<std::string> pagers = task.wiring().observers_of(hooks::page);
  const Time now = task.now();
  const Lock lock(mutex_);
  const Result<std::vector<Path>> files = files_.list();
  if (!files) task.log(Level::warning, text("the outbox cannot be read: {}", files.error()));
  for (const Path& file : files.value_or(std::vector<Path>())) is_known(task, file);
  bool all_saved = true;
  for (auto& [file, entry] : entries_) {
    if (files && std::ranges::count(*files, file) == 0) entry.has_file = entry.is_saved = false;
    change(task, entry, [&](Firing& firing) { firing.update_pagers(pagers, now); });
    all_saved = all_saved && entry.is_saved;
  }
  return all_saved;
}

std::vector<Firing> Outbox::firings() const {
  const Lock lock(mutex_);
  std::vector<Firing> all;
  all.reserve(entries_.size());
  for (const auto& [file, entry] : entries_) all.push_back(entry.firing);
  return all;
}

bool Outbox::has_any_for(const HostName& host) const {
  const Lock lock(mutex_);
  return std::ranges::any_of(entries_,
                             [&](const auto& each) { return each.second.firing.page.host == host; });
}

// A paging service limits the rate of a client, not of one page, so a requested pause covers all of the
// pager's pages.
std::optional<Time> Outbox::paused_until(const std::string& pager, Time now) const {
  std::optional<Time> until;
  for (const auto& [file, entry] : entries_) {
    const Delivery* delivery = delivery_to(entry.firing, pager);
    if (delivery != nullptr && delivery->is_held(now)) until = std::max(until, delivery->held_until);
  }
  return until;
}

std::optional<Duration> Outbox::time_to_attempt(const std::string& pager, Time now) const {
  const Lock lock(mutex_);
  std::optional<Time> soonest;
  for (const auto& [file, entry] : entries_) {
    const Delivery* delivery = delivery_to(entry.firing, pager);
    if (delivery == nullptr || !delivery->next_attempt) continue;
    const Time due = delivery->is_due(now) ? now : *delivery->next_attempt;
    soonest = std::min(soonest.value_or(due), due);
  }
  if (!soonest) return std::nullopt;
  return std::max(*soonest, paused_until(pager, now).value_or(now)) - now;
}

std::optional<Outbox::Attempt> Outbox::begin_attempt(const Task& task, const std::string& pager, Time now) {
  const Lock lock(mutex_);
  if (paused_until(pager, now)) return std::nullopt;
  Entry* chosen = nullptr;
  const Delivery* its_delivery = nullptr;
  for (auto& [file, entry] : entries_) {
    const Delivery* delivery = delivery_to(entry.firing, pager);
    if (delivery == nullptr || !delivery->is_due(now)) continue;
    if (chosen != nullptr && urgency(chosen->firing, *its_delivery) <= urgency(entry.firing, *delivery))
      continue;
    chosen = &entry;
    its_delivery = delivery;
  }
  if (chosen == nullptr) return std::nullopt;
  Attempt attempt{chosen->firing.file(), pager, chosen->firing.page_for(*its_delivery)};
  change(task, *chosen, [&](Firing& firing) { delivery_to(firing, pager)->begin_try(now); });
  return attempt;
}

void Outbox::end_attempt(const Task& task, const Attempt& attempt, const Result<PageReceipt>& answer,
                         Time now) {
  const Lock lock(mutex_);
  const auto found = entries_.find(attempt.file);
  if (found == entries_.end()) return;
  change(task, found->second, [&](Firing& firing) {
    Delivery* delivery = delivery_to(firing, attempt.pager);
    // The incident may have been resolved during a repeat of its firing page.
    if (delivery != nullptr && delivery->firing == attempt.page.firing) delivery->end_try(answer, now);
    firing.advance(now);
  });
}

void Outbox::hurry(const Task& task, Time now, const std::optional<Attempt>& only) {
  const Lock lock(mutex_);
  for (auto& [file, entry] : entries_) {
    if (only && only->file != file) continue;
    change(task, entry, [&](Firing& firing) {
      for (Delivery& delivery : firing.deliveries) {
        if (delivery.next_attempt && (!only || only->pager == delivery.pager)) delivery.next_attempt = now;
      }
    });
  }
}

void Outbox::change(const Task& task, Entry& entry, const std::function<void(Firing&)>& edit) {
  const Value before = encode(entry.firing);
  edit(entry.firing);
  if (!entry.is_saved || encode(entry.firing) != before) save(task, entry);
}

void Outbox::save(const Task& task, Entry& entry) {
  Status saved = entry.has_file ? files_.update(entry.firing) : files_.create(entry.firing);
  // The file exists, but could not be read when the rule fired. The state in memory is newer, so it replaces
  // the file, unless that is corrupt.
  if (!entry.has_file && failed_with(saved, Code::conflict) && files_.load(entry.firing.file()))
    saved = files_.update(entry.firing);
  entry.is_saved = saved.has_value();
  entry.has_file = entry.has_file || entry.is_saved;
  if (!saved) task.log(Level::warning, text("a page is kept in memory only: {}", saved.error()));
}

bool sweep_outbox(Task& task, Outbox& outbox, const Disk& disk,
                  const std::function<bool(const Firing&)>& may_recur) {
  // Take the snapshot first, so that each record is newer than the firings that it is compared with.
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
