#include "core/agent/notices.h"

#include <algorithm>
#include <set>

#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/document.h"

namespace rehome {

Result<std::map<Path, Notice>> read_notices(const Context& context, const Path& folder) {
  std::map<Path, Notice> notices;
  for (const std::string& name : TRY(list_directory(folder))) {
    if (name.starts_with('.')) continue;
    const Result<std::optional<Notice>> notice = load_document<Notice>(folder / name);
    if (!notice) context.log(Level::warning, notice.error().str());
    if (notice && *notice) notices.emplace(folder / name, **notice);
  }
  return notices;
}

Notices::Notices(const CurrentWiring& current_wiring)
    : wiring_(current_wiring),
      folder_(Disk(wiring_.current()->config().box.data_dir).notice_outbox()),
      thread_([this](const std::stop_token& stop) { deliver(stop); }) {}

void Notices::add(Task& task, const Hook<MoveMoment>& observer, const MoveMoment& moment) {
  if (!task.is_wired(observer)) return;
  keep(task, {observer.name, moment, task.now()}, false);
  waker_.wake();
}

void Notices::keep(Task& task, const Notice& notice, bool is_done) {
  const Path file = folder_ / text("{}.{}.json", notice.moment.move, notice.hook);
  const Lock lock(mutex_);
  if (is_done) {
    waiting_.erase(file);
  } else {
    waiting_.insert_or_assign(file, notice);
  }
  if (const Status kept = is_done ? remove_durably(file) : save_document(file, notice); !kept)
    task.log(Level::warning, text("{}: the outbox of {} cannot be written: {}", notice.moment.host,
                                  notice.hook, kept.error()));
}

bool Notices::load(Task& task) {
  Result<std::map<Path, Notice>> found = read_notices(task, folder_);
  const Lock lock(mutex_);
  if (found) waiting_.merge(*found);
  return found.has_value();
}

bool Notices::offer_all(Task& task) {
  std::vector<Notice> notices;
  {
    const Lock lock(mutex_);
    for (const auto& [file, notice] : waiting_) notices.push_back(notice);
  }
  std::ranges::stable_sort(notices, {}, &Notice::at);
  // A provider that refuses one of an instance's notices gets none of its later ones in this round.
  std::set<std::pair<HostName, std::string>> refusing;
  for (Notice& notice : notices) {
    const HookInfo& hook = notice.hook == hooks::after_open.name ? hooks::after_open : hooks::after_rollback;
    bool is_done = true;
    for (const std::string& provider : task.wiring().observers_of(hook)) {
      if (std::ranges::count(notice.taken_by, provider) > 0) continue;
      if (!refusing.contains({notice.moment.host, provider})) {
        const Result<Value> answer =
            task.wiring().ask_observer(task, hook, provider, encode(notice.moment)).result;
        if (answer) {
          notice.taken_by.push_back(provider);
          continue;
        }
        task.log(Level::warning,
                 text("{}: {} will be tried again: {}", notice.moment.host, hook.name, answer.error()));
        refusing.emplace(notice.moment.host, provider);
      }
      is_done = false;
    }
    keep(task, notice, is_done);
  }
  return refusing.empty();
}

void Notices::deliver(const std::stop_token& stop) {
  Backoff backoff(1s, 1min);
  bool has_loaded = false;
  while (!stop.stop_requested()) {
    has_loaded = has_loaded || load(ScopedTask(wiring_, stop).task());
    const bool is_empty = offer_all(ScopedTask(wiring_, stop).task()) && has_loaded;
    if (is_empty) backoff.reset();
    waker_.sleep(stop, is_empty ? 1h : backoff.next());
  }
}

}  // namespace rehome
