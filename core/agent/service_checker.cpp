#include "core/agent/service_checker.h"

#include "core/agent/app_checks.h"
#include "core/protocol/locate.h"

namespace rehome {
namespace {

constexpr const char* second_copy_rule = "second-copy";
// An unguarded service is checked this often, since an operator who has just added the guard is about to
// move.
constexpr Duration pace_while_unguarded = 1s;
// Each check runs commands, so the checker rests this many times as long as it works. If there are only a few
// services, it rests less after an unguarded one.
constexpr int64_t rest_to_work = 20;

}  // namespace

Duration ServiceChecker::check_all(Task& task, const std::vector<Record>& records) {
  const Duration heartbeat = task.wiring().config().moves.heartbeat;
  std::map<HostName, Finding> findings;
  std::vector<UnguardedService> unguarded;
  Duration wait = heartbeat;
  for (const Record& record : records) {
    Finding& found = findings[record.host] = findings_[record.host];
    const bool is_due = found.valid_until.passed() || found.revision != record.revision ||
                        found.wiring != task.wiring().serial();
    // During a move the roles make this check themselves, and a pause has no time to spare.
    if (is_due && !record.move && task.check_not_cancelled()) {
      const Stopwatch clock;
      const Result<std::string> advice = check_one(task, record);
      if (!advice && !failed_with(advice, Code::cancelled))
        task.log(Level::warning, text("{}: {}", record.host, advice.error()));
      const std::string now = advice.value_or(found.unguarded);
      const Duration pace = now.empty() ? heartbeat : std::min(heartbeat, pace_while_unguarded);
      const int64_t count = std::ssize(records);
      const Duration rest =
          clock.elapsed() * count * (now.empty() ? rest_to_work : std::min(rest_to_work, count));
      found = {now, record.revision, task.wiring().serial(), Deadline(std::max(pace, rest))};
    }
    if (!record.move) wait = std::min(wait, found.valid_until.left());
    if (!found.unguarded.empty()) unguarded.push_back({record.host, found.unguarded});
  }
  findings_ = std::move(findings);
  services_.heartbeat.set_unguarded(std::move(unguarded));
  return wait;
}

Result<std::string> ServiceChecker::check_one(Task& task, const Record& record) {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {record.host})).row;
  Instance instance = locate_instance(task.wiring().config(), record.host, record.app, row);
  if (!row) instance.port = instance.app.ports.first;
  const RuntimeWarnings found = TRY(check_runtime(task, instance));
  if (found.runs_past_fence && !row) {
    TRY(stop_second_copy(task, instance));
  } else if (found.unguarded.empty()) {
    services_.paging.raise({record.host, "", {.rule = second_copy_rule, .ended = true}});
  }
  return found.unguarded;
}

Status ServiceChecker::stop_second_copy(Task& task, const Instance& instance) {
  // With the lock and no row, no move or adoption is bringing the instance here.
  const FileLock lock = TRY(services_.disk.lock_host(instance.host));
  for (const Row& row : TRY(task.call(hooks::registry_rows, {})).rows) {
    // An app with one directory has one service, which may have become another instance's.
    if (row.host == instance.host || row.dir == instance.dir) return {};
  }
  const std::string subject = text(
      "its service was running on box {}, which it has left, so the agent stops it; anything that it wrote "
      "there is in the app's `dir`; add the guard, as `rehome check` there says",
      services_.box.name);
  task.log(Level::error, text("{}: {}", instance.host, subject));
  services_.paging.raise_local(
      {instance.host, "", {.rule = second_copy_rule, .subject = subject, .command = "rehome check"}});
  TRY(task.call(hooks::runtime_fence, {instance, true}));
  TRY(task.call(hooks::runtime_stop, {instance}));
  return {};
}

}  // namespace rehome
