#include "core/agent/box_jobs.h"

#include <malloc.h>

#include "core/agent/app_checks.h"
#include "core/protocol/locate.h"
#include "sdk/cpp/hooks/builds.h"

namespace rehome {
namespace {

// Of each holder's instances that are not moving, the watch role gets this many. It only pages about their
// box.
constexpr int most_watched_of_a_holder = 1000;
constexpr size_t most_installed_at_once = 500;

}  // namespace

void BoxJobs::note_all_records() {
  if (!std::exchange(has_all_records_, true)) watching_.prompt();
}

void BoxJobs::note_record(const Task& task, const Record& record) {
  if (is_service(task.wiring(), record.app)) checking_services_.prompt();
  if (services_.paging.has_any_for(record.host)) watching_.prompt();
}

// Runs the watch role, which pages about overdue moves and silent boxes.
Duration BoxJobs::schedule_watch() {
  watching_.collect();
  if (watching_.is_running() || !has_all_records_ || !services_.heartbeat.has_joined())
    return Task::no_deadline;
  if (const Duration left = watching_.time_to_turn(); left > 0ms) return left;
  const std::shared_ptr<Wiring> wiring = services_.wiring.current();
  if (std::exchange(watched_under_, wiring).lock() != wiring) holders_of_interest_.reset();
  const auto is_of_interest = [this](const BoxName& holder) {
    return !holders_of_interest_ || std::ranges::count(*holders_of_interest_, holder) > 0;
  };
  std::vector<Record> instances = services_.records.moving();
  if (!holders_of_interest_ || !holders_of_interest_->empty()) {
    std::map<BoxName, int> taken;
    const auto is_wanted = [&](const HostName&, const RecordSummary& record) {
      return is_of_interest(record.holder) && ++taken[record.holder] <= most_watched_of_a_holder;
    };
    for (Record& record : services_.records.select(is_wanted)) {
      if (!record.move) instances.push_back(std::move(record));
    }
  }
  watching_.start(services_.wiring, services_.main_loop,
                  [this, is_of_interest, records = std::move(instances)](Task& task) mutable {
                    const bool is_large = std::ssize(records) >= most_watched_of_a_holder;
                    std::optional<std::vector<BoxName>> wanted =
                        services_.paging.run_watch_role(task, std::move(records));
                    services_.heartbeat.set_pending_pages(services_.paging.pending());
                    // The call copied each record several times, and malloc would keep that memory.
                    if (is_large) ::malloc_trim(0);
                    const bool missed_some = wanted && !std::ranges::all_of(*wanted, is_of_interest);
                    holders_of_interest_ = std::move(wanted);
                    return missed_some ? 0ms : task.wiring().config().moves.heartbeat;
                  });
  return Task::no_deadline;
}

void BoxJobs::fill_install_request(const Config& config, InstallRequest& request) {
  std::map<HostName, Record> records;
  while (!to_install_.empty() && records.size() < most_installed_at_once) {
    if (std::optional<Record> record =
            services_.records.find(to_install_.extract(to_install_.begin()).value()))
      records.emplace(record->host, *record);
  }
  if (request.full) {
    const auto is_awake_here = [&](const HostName& host, const RecordSummary& record) {
      return record.holder == config.box.name && !services_.sleepers.contains(host);
    };
    for (const Record& record : services_.records.select(is_awake_here)) records.emplace(record.host, record);
  }
  for (const auto& [host, record] : records) {
    if (record.holder != config.box.name || record.wish == Wish::deleted) continue;
    Instance instance = locate_instance(config, host, record.app, std::nullopt);
    if (instance.app.builds) request.instances.push_back({record, std::move(instance)});
  }
  for (const AppName& name : services_.sleepers.apps()) {
    const auto app = config.apps.find(name.str());
    if (app != config.apps.end() && app->second.builds) request.sleeping_apps.push_back(app->second);
  }
}

// Runs the installer of builds: for all instances that are awake at each heartbeat, and in between for those
// whose records change, or that have woken.
Duration BoxJobs::schedule_installer() {
  installing_.collect();
  if (installing_.is_running() || !has_all_records_ || !services_.heartbeat.has_joined())
    return Task::no_deadline;
  InstallRequest request{.full = next_full_install_.passed()};
  if (!request.full && to_install_.empty()) return next_full_install_.left();
  const std::shared_ptr<Wiring> wiring = services_.wiring.current();
  const Config& config = wiring->config();
  if (request.full) next_full_install_ = Deadline(config.moves.heartbeat);
  if (std::ranges::none_of(config.apps, [](const auto& app) { return app.second.builds.has_value(); })) {
    to_install_.clear();
    return next_full_install_.left();
  }
  fill_install_request(config, request);
  if (!request.full && request.instances.empty())
    return to_install_.empty() ? next_full_install_.left() : 0ms;
  installing_.start(services_.wiring, services_.main_loop, [request](Task& task) {
    const Result<Nothing> done = task.call(hooks::builds_install, request);
    if (!done && !failed_with(done, Code::cancelled))
      task.log(Level::warning, text("the installer: {}", done.error()));
    return Task::no_deadline;
  });
  return Task::no_deadline;
}

Duration BoxJobs::schedule_service_checks() {
  checking_services_.collect();
  if (checking_services_.is_running()) return Task::no_deadline;
  if (const Duration left = checking_services_.time_to_turn(); left > 0ms) return left;
  const std::shared_ptr<Wiring> wiring = services_.wiring.current();
  std::vector<Record> services = services_.records.select(
      [&](const HostName&, const RecordSummary& record) { return is_service(*wiring, record.app); });
  checking_services_.start(services_.wiring, services_.main_loop,
                           [this, records = std::move(services)](Task& task) {
                             const Duration wait = service_checker_.check_all(task, records);
                             return records.empty() ? Task::no_deadline : wait;
                           });
  return Task::no_deadline;
}

// A dry run keeps bumping the serial until it is answered. So an idle agent need not look for questions, and
// a live cut can go first.
void BoxJobs::schedule_responder() {
  if (responding_.is_running() || !may_have_question_.exchange(false)) return;
  responding_.start(services_.wiring, services_.main_loop, [this](Task& task) {
    if (const Status looked = responder_.answer_new_questions(task); !looked)
      task.log(Level::debug, text("the questions of dry runs cannot be listed: {}", looked.error()));
    return Task::no_deadline;
  });
}

Duration BoxJobs::schedule(bool is_in_live_cut) {
  responding_.collect();
  if (!is_in_live_cut) schedule_responder();
  return std::min({schedule_watch(), schedule_installer(), schedule_service_checks()});
}

}  // namespace rehome
