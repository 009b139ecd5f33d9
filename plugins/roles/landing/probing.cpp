// A live move's probe: the app starts on the target under the move's hold, takes requests, and must stay
// healthy until its soak ends.
#include <algorithm>
#include <future>

#include "plugins/lib/role/starting.h"
#include "plugins/roles/landing/arriving_asleep.h"
#include "plugins/roles/landing/checklist.h"
#include "plugins/roles/landing/items.h"
#include "plugins/roles/landing/landing.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/start_check.h"

namespace rehome::landing {
namespace {

constexpr Duration time_to_open_databases = 5s;

class Probing {
 public:
  Probing(Call& call, const RoleRequest& request, Journal<LandingEntries> journal)
      : call_(call),
        request_(request),
        record_(request.record),
        instance_(request.instance),
        moment_(moment_of(record_, instance_, call.box().name)),
        journal_(std::move(journal)),
        memory_(memory_of(call, record_)) {}

  Result<RoleAnswer> run_pass() {
    if (!journal_->opening) {
      const RoleAnswer checked = last_check();
      if (checked.findings->phase != Phase::landed) return checked;
      TRY(record_opening(checked.findings->items));
    }
    RoleAnswer answer{Findings{.phase = Phase::probing, .items = journal_->items, .cleared_to_open = true}};
    const bool runs = record_.wish == Wish::running && !journal_->skips_probe;
    const Status tried = runs ? try_app(answer) : write_marker(call_, record_, instance_);
    if (runs && !answer.come_back) note_proof(tried);
    // With the source lost there is no way back. So the move opens even if the app failed, and the agent
    // keeps trying to run it.
    if (!tried && (tried.error().outcome != Outcome::fail || !record_.move->is_lost(record_.move->source)))
      return Failure(tried.error());
    if (answer.come_back) return answer;
    TRY(call_before_open(call_, record_, instance_));
    answer.proposal = {Step::open};
    return answer;
  }

 private:
  void note_proof(const Status& tried) const {
    ProvenBuilds& proven = call_.state<LandingState>().proven;
    if (tried && record_.move->upgrade.empty()) proven.add(record_.app, journal_->build, request_.wiring);
    if (!tried && tried.error().outcome == Outcome::fail) proven.remove(record_.app, journal_->build);
  }

  // Checks the items before the app first starts. The result of the pass that proposed `landed` is reused if
  // that was the last thing this agent did, which shows in its report not being stored yet.
  RoleAnswer last_check() const {
    const Report* last = find_report(request_.reports, Part::target, call_.box().name);
    const bool is_unstored =
        last != nullptr &&
        (!request_.stored_report || request_.stored_report->findings.phase != last->findings.phase);
    if (is_unstored && last->findings.phase == Phase::landed) return {last->findings};
    return answer_from(check_all_items(call_, request_).items, Phase::landed, Phase::landing);
  }

  // Calls before_start, and then records that the app may run from now on.
  Status record_opening(const std::vector<Item>& items) {
    TRY(call_before_start(call_, record_, instance_, journal_->source_dir));
    journal_ = TRY(open_landing_journal(call_, record_));
    for (const Path& file :
         {instance_.env_file, instance_.env_format_file, instance_.config_file, instance_.key_file})
      TRY(record_own_file(*journal_, file));
    journal_->opening = true;
    journal_->items = items;
    journal_->skips_probe = may_skip_probe(call_, request_, journal_->asleep_since, journal_->build);
    TRY(journal_.save("opening"));
    if (journal_->skips_probe) return {};
    // A rollback can be sure that no client reached the app only if the port was watched from before its
    // first start.
    static_cast<void>(call_.call(hooks::runtime_watch_port, {instance_, true}));
    return {};
  }

  Status start() {
    if (TRY(row_of(call_, record_.host)).hold != moment_.move.str())
      return failure(Code::conflict, "the instance is not held and fenced for this move");
    if (instance_.port == 0 && instance_.app.ports.first != 0)
      return failure(Code::conflict, "no port is free for the probe; give the app a wider range of ports");
    TRY(write_marker(call_, record_, instance_));
    const Marker marker = TRY(matching_marker(instance_, record_.incarnation, record_.generation));
    // After an agent restart the app may be running already. No build must then be recorded, since none will
    // be started.
    const bool starts = !instance_.app.builds || !TRY(call_.call(hooks::runtime_status, {instance_})).running;
    // The build state and the lease are written concurrently, to save a round trip. Nothing starts unless
    // both writes succeed.
    std::future<Result<Instance>> program =
        std::async(starts && instance_.app.builds ? std::launch::async : std::launch::deferred,
                   [this] { return with_program(call_, record_, instance_); });
    const bool had_key = TRY(is_present(instance_.key_file));
    TRY(prepare_start(call_, call_.box(), request_.disk, instance_, marker, &memory_.lease));
    if (!had_key && TRY(record_own_file(*journal_, instance_.key_file))) TRY(journal_.save("claimed"));
    if (starts) {
      const Instance starting = TRY(program.get());
      TRY(call_.call(hooks::runtime_fence, {instance_, false}));
      TRY(start_app(call_, starting));
    }
    memory_.has_started_app = true;
    return {};
  }

  // Fails if the app's process has changed. A service manager may restart a crashed app between two health
  // checks.
  Status check_is_same_run() {
    if (instance_.app.runtime.empty() || !memory_.soak) return {};
    const int64_t pid = TRY(call_.call(hooks::runtime_status, {instance_})).pid;
    const int64_t before = std::exchange(memory_.soaked_pid, pid);
    if (before == 0 || before == pid) return {};
    return failure(Code::unavailable,
                   "the probe failed: the app has exited, and its manager has restarted it");
  }

  // Starts the app if necessary, checks its health once, and routes requests to it after the first success.
  // It leaves `answer.come_back` empty once the app has been healthy for long enough.
  Status try_app(RoleAnswer& answer) {
    const Health& health = instance_.app.health;
    if (!memory_.has_started_app) TRY(start());
    const Instance probed = TRY(with_health_program(call_, instance_));
    const Result<Nothing> healthy =
        call_.call(hooks::runtime_probe,
                   {probed, memory_.soak ? 0ms : health.timeout,
                    memory_.uses_its_data ? std::vector<UsedDatabase>() : journal_->used_databases});
    TRY(call_.check_not_cancelled());
    memory_.uses_its_data = memory_.uses_its_data || healthy;
    // The app may open a database only when it gets a request, so requests are let through for a while before
    // that counts as a failure.
    const bool awaits_request = failed_with(healthy, Code::not_found) &&
                                healthy.error().outcome == Outcome::wait &&
                                (!memory_.soak || !memory_.first_requests.passed());
    if (!healthy && !awaits_request)
      return caused_by(failure(Code::unavailable, "the probe failed: {}", healthy.error().reason),
                       healthy.error().cause);
    TRY(check_is_same_run());
    if (!memory_.soak) {
      TRY(route_here(call_, moment_));
      // Only a request can show whether an app that opens its databases on demand uses the moved ones.
      const auto is_on_demand = [](const UsedDatabase& each) { return each.opened == Opened::on_demand; };
      const std::vector<UsedDatabase>& used = journal_->used_databases;
      const bool needs_requests = !used.empty() && std::ranges::all_of(used, is_on_demand);
      memory_.soak = Deadline(std::max(health.soak, needs_requests ? time_to_open_databases : 0ms));
      memory_.first_requests = Deadline(time_to_open_databases);
      answer.resumed_at = call_.now();
      static_cast<void>(call_.call(hooks::runtime_watch_port, {instance_, false}));
    }
    if (!memory_.soak->passed())
      answer.come_back = std::min(memory_.soak->left(), std::clamp<Duration>(health.soak / 20, 50ms, 500ms));
    if (awaits_request) answer.come_back = 50ms;
    return {};
  }

  Call& call_;
  const RoleRequest& request_;
  const Record& record_;
  const Instance& instance_;
  MoveMoment moment_;
  Journal<LandingEntries> journal_;
  LandingMemory& memory_;
};

}  // namespace

Result<RoleAnswer> probe(Call& call, const RoleRequest& request) {
  return Probing(call, request, TRY(open_landing_journal(call, request.record))).run_pass();
}

}  // namespace rehome::landing
