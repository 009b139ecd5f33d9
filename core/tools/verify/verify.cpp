#include "core/tools/verify/verify.h"

#include <sys/wait.h>

#include <array>
#include <condition_variable>
#include <latch>
#include <thread>

#include "core/host/plugin_config.h"
#include "core/host/secrets.h"
#include "core/tools/contracts/contract.h"
#include "core/tools/verify/inspection.h"
#include "core/tools/verify/plugin_wiring.h"
#include "core/tools/verify/session.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/internal/os/process.h"

namespace rehome::verify {
namespace {

// A case that starts the plugin and calls it.
struct CallCase {
  const char* name;
  const char* advice;  // What to fix if the plugin crashes or hangs in this case.
  // Adds its findings to the context. Fails only if the plugin did not start.
  Status (*run)(CaseContext& context);
};

constexpr const char* concurrency_case = "concurrent";
constexpr const char* service_case = "service";
// The most calls that all cases together make to one hook. A pager's user is warned of this many pages.
constexpr int calls_to_each_hook = 20;

constexpr int repetitions = 3;
constexpr int threads_at_once = 4;
constexpr int cycle_count = 3;
// How long a call runs before it is interrupted, and how long one waits for others to join it.
constexpr Duration short_wait = 20ms;
constexpr Duration long_deadline = 1h;

// How late a call may be once its time is up.
Duration grace_of(const CaseContext& context) { return context.limit / 5; }

Status plain_calls(CaseContext& context) {
  Session session(context);
  TRY(session.started());
  context.baseline = session.call_each();
  return {};
}

// Compares a reply with its baseline. A service that is briefly unreachable or slow is not the plugin's
// fault.
bool is_worse(const Reply& reply, const Reply& baseline) {
  if (reply.code == Code::unavailable || reply.code == Code::cancelled) return false;
  return reply.outcome != baseline.outcome &&
         (baseline.outcome == Outcome::ok || reply.outcome == Outcome::fail);
}

Status compare_with_baseline(CaseContext& context, HostVersion host_version, const char* change) {
  context.host_version = host_version;
  Session session(context);
  TRY(session.started());
  const std::vector<Reply> replies = session.call_each();
  for (size_t i = 0; i < replies.size(); ++i) {
    if (!is_worse(replies[i], context.baseline.at(i))) continue;
    context.add_finding(
        text("{} gave {} ({}) {}", replies[i].hook, replies[i].outcome, replies[i].reason, change));
  }
  return {};
}

Status shorter_structs(CaseContext& context) {
  return compare_with_baseline(context, HostVersion::oldest,
                               "with the structs of the oldest ABI that it accepts; need only what those "
                               "have, or raise `abi_minor`");
}

Status longer_structs(CaseContext& context) {
  return compare_with_baseline(context, HostVersion::future,
                               "with a later host's structs and arguments; accept larger sizes, higher minor "
                               "versions and unknown keys");
}

Status repeated_calls(CaseContext& context) {
  Session session(context);
  TRY(session.started());
  for (int i = 0; i < repetitions; ++i) session.call_each();
  return {};
}

Status borrowed_pointers(CaseContext& context) {
  context.revokes_calls = true;
  Session session(context);
  TRY(session.started());
  session.call_each();
  session.call_each();
  return {};
}

// Each call is held at its first use of the host until the others get there too, so that they overlap even on
// one core. A plugin that serialises its own calls never lets them meet, so the wait is short.
void call_at_once(Session& session, const CataloguedHook& hook) {
  std::latch ready(threads_at_once);
  std::atomic<int> inside = 0;
  const auto call = [&] {
    std::once_flag first_use;
    const auto meet = [&] {
      ++inside;
      for (const Deadline wait(short_wait); inside < threads_at_once && !wait.passed();)
        std::this_thread::sleep_for(100us);
    };
    ready.arrive_and_wait();
    session.call(hook, {.on_use = [&] { std::call_once(first_use, meet); }});
  };
  std::array<std::jthread, threads_at_once> threads;
  for (std::jthread& thread : threads) thread = std::jthread(call);
}

Status concurrent_calls(CaseContext& context) {
  Session session(context);
  TRY(session.started());
  for (const CataloguedHook* hook : context.hooks) {
    context.worker.begin_step(text("{} calls at once to {}", threads_at_once, hook->name), context.limit);
    call_at_once(session, *hook);
  }
  return {};
}

Status deadlines(CaseContext& context) {
  Session session(context);
  TRY(session.started());
  for (const CataloguedHook* hook : context.hooks) {
    for (const Duration deadline : {0ms, short_wait}) {
      context.worker.begin_step(text("a call to {} that had {} ms left", hook->name, deadline.count()),
                                grace_of(context));
      session.call(*hook, {.deadline = deadline, .blocking = true});
    }
  }
  return {};
}

// Makes a call and cancels it as soon as the plugin has seen that it has plenty of time, or else after a
// short wait. Returns false if the call ended before that.
bool was_cancelled_in_mid_call(const std::function<void(const CallOptions&)>& call) {
  std::stop_source cancel;
  const std::jthread timer([&](const std::stop_token& returned) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, returned, short_wait, [] { return false; });
    if (!returned.stop_requested()) cancel.request_stop();
  });
  call({long_deadline, cancel.get_token(), true, [&] { cancel.request_stop(); }});
  return cancel.stop_requested();
}

Status cancellation(CaseContext& context) {
  Session session(context);
  TRY(session.started());
  bool any = false;
  for (const CataloguedHook* hook : context.hooks) {
    context.worker.begin_step(text("a call to {} that was cancelled", hook->name), grace_of(context));
    any = was_cancelled_in_mid_call([&](const CallOptions& options) { session.call(*hook, options); }) || any;
  }
  if (!any) context.note = "each call returned before it could be cancelled";
  session.call_each();
  return {};
}

// The second run is the one that the agent makes after a service has returned early.
Status stopped_service(CaseContext& context) {
  Session session(context);
  TRY(session.started());
  for (int i = 0; i < 2; ++i) {
    context.worker.begin_step("a run of its service whose time was up", grace_of(context));
    if (!was_cancelled_in_mid_call([&](const CallOptions& options) { session.serve(options); }))
      context.note = "it returned before its time was up";
  }
  return {};
}

int64_t entries_in(const char* folder) {
  return std::ssize(list_directory(folder).value_or(std::vector<std::string>()));
}

int64_t live_children() {
  while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
  return std::ssize(child_processes());
}

struct Resource {
  const char* name;
  int64_t (*count)();
  const char* advice;
};

constexpr std::array resources{
    Resource{"threads", [] { return entries_in("/proc/self/task"); }, "join them"},
    Resource{"descriptors", [] { return entries_in("/proc/self/fd"); }, "close them"},
    Resource{"processes", live_children, "end them and wait for them"}};

// A reload starts a plugin's new entry before it stops the old one.
Status overlapping_starts(CaseContext& context) {
  auto earlier = std::make_unique<Session>(context);
  TRY(earlier->started());
  Session later(context);
  TRY(later.started());
  earlier.reset();
  later.call_each();
  return {};
}

// What a library sets up once and keeps is no leak, so the count begins after the first cycle.
Status start_and_stop_cycles(CaseContext& context) {
  TRY(overlapping_starts(context));
  std::array<int64_t, resources.size()> before{};
  for (size_t i = 0; i < resources.size(); ++i) before.at(i) = resources.at(i).count();
  for (int i = 0; i < cycle_count; ++i) TRY(plain_calls(context));
  const Deadline settled(grace_of(context));
  for (size_t i = 0; i < resources.size(); ++i) {
    const Resource& resource = resources.at(i);
    const auto leaked = [&] { return resource.count() - before.at(i); };
    while (leaked() >= cycle_count && !settled.passed()) std::this_thread::sleep_for(short_wait);
    if (leaked() < cycle_count) continue;
    context.add_finding(text("{} cycles of start, calls and stop left {} more {}; {} in `stop` at the latest",
                             cycle_count, leaked(), resource.name, resource.advice));
  }
  return {};
}

// The first case makes plain calls and sets CaseContext::baseline, which the others need.
constexpr std::array call_cases{
    CallCase{"calls", "return an outcome for any arguments, within `time_left_ms`", plain_calls},
    CallCase{"shorter-structs", "read no field that lies past a struct's `size`", shorter_structs},
    CallCase{"longer-structs", "ignore what follows the fields that you know", longer_structs},
    CallCase{"repeated", "leave the state fit for the next call, with no lock held", repeated_calls},
    CallCase{"borrowing", "keep no pointer to a call or its streams after returning", borrowed_pointers},
    CallCase{concurrency_case, "guard what calls share, or do not declare REHOME_REENTRANT",
             concurrent_calls},
    CallCase{"deadlines", "bound each wait by `time_left_ms`, where 0 means that no time is left", deadlines},
    CallCase{"cancellation", "wait in short steps, and look at `time_left_ms` again after each",
             cancellation},
    CallCase{"cycles", "keep all that a start makes in its own state, and end only that in `stop`",
             start_and_stop_cycles},
    CallCase{service_case, "wait in short steps, and return once `time_left_ms` is 0", stopped_service}};

// The hooks with which a provider of "*" is called. They have both kinds of stream, and a call that blocks.
constexpr std::array samples_for_any_hook{"store.put", "store.get", "store.wait", "runtime.status",
                                          "route.pause"};

constexpr const char* needs_consent = "it could change what its config names; give --allow-effects";
constexpr const char* entry_point = "rehome_plugin_entry";

// What a case's subprocess returns.
struct CaseResult {
  std::vector<std::string> findings;
  std::string note;
  std::string obstacle;  // Why it could not be run.
  std::vector<Reply> calls;
  Value config;  // From the schema case: the config as the plugin is to receive it.
  REHOME_FIELDS(findings, note, obstacle, calls, config)
};

CaseResult finding(std::string what) { return {.findings = {std::move(what)}}; }

CaseResult run_case(Duration limit, std::string_view advice,
                    const std::function<CaseResult(const WorkerContext&)>& work) {
  const Result<CaseResult> result = run_in_subprocess(limit, [&](const WorkerContext& worker) {
                                      return encode(work(worker));
                                    }).and_then(decode<CaseResult>);
  if (result) return *result;
  if (result.error().outcome != Outcome::unknown) return {.obstacle = result.error().str()};
  return finding(text("{}; {}", result.error().reason, advice));
}

CaseResult check_exports(const Path& library) {
  constexpr size_t most_named = 3;
  const Result<std::string> bytes = read_file(library, largest_library);
  if (!bytes) return finding(text("{}; check its path and mode", bytes.error()));
  Result<std::vector<std::string>> names = exported_symbols(*bytes);
  if (failed_with(names, Code::not_found)) return {.obstacle = names.error().reason};
  if (!names) return finding(text("{}; build it with -shared -fPIC", names.error()));
  if (std::erase(*names, entry_point) == 0)
    return finding(text("it does not export {}; define that, as plugin.h declares it", entry_point));
  if (names->empty()) return {};
  const size_t count = names->size();
  names->resize(std::min(count, most_named));
  return finding(text("it also exports {}{}; link it with a version script of `{{ global: {}; local: *; }};`",
                      join(*names), count > most_named ? text(" and {} more", count - most_named) : "",
                      entry_point));
}

// Checks the schema, and the config against it. If the result has a note, the schema is valid but the later
// cases cannot run, and the note says why.
CaseResult check_schema(const std::optional<std::string>& schema, const Subject& subject,
                        const ResolvedConfig& resolved) {
  const Result<CheckedConfig> fitted = check_plugin_config(resolved, schema);
  if (!fitted) return finding(text("{}; make `config_schema` a valid JSON Schema", fitted.error()));
  if (subject.entry.config.is_null() && !fitted->mismatches.empty())
    return {.note = "it needs a config; give --config FILE"};
  return {.findings = config_problems(subject.name, subject.entry, fitted->mismatches),
          .config = fitted->config};
}

// Returns true if calling the hook has side effects. `page` is exempt: a pager cannot be verified without it,
// and the user is warned.
bool changes_things(const CataloguedHook& hook) {
  const std::string_view name = hook.name;
  if (name == hooks::page.name) return false;
  return hook.is(trait::effect | trait::role | trait::observer) || hook.group() == "landing" ||
         name == "runtime.post" || name == "store.prepare" || name == "replica.unfollow";
}

// Hooks that create something are called first and those that undo it last, so that the calls in between have
// something to work on.
int call_order(const CataloguedHook* hook) {
  const std::string_view name = hook->name;
  if (name == "store.put") return -1;
  for (const char* verb : {".stop", ".remove", ".release_hold", ".delete_if_held"}) {
    if (name.ends_with(verb)) return 1;
  }
  return 0;
}

// Runs the cases in order and builds the report.
class Verifier {
 public:
  Verifier(const Subject& subject, const Options& options) : subject_(subject), options_(options) {
    std::vector<std::string> secrets;
    resolved_ = resolve_config(subject.entry, secrets);
    for (const std::string& secret : secrets) secrets_.add(secret);
  }

  Verification all() {
    add("exports", check_exports(subject_.library));
    description();
    schema();
    choose_hooks();
    for (const CallCase& each : call_cases) add_call_case(each);
    add_contract_cases();
    // A case that does not apply to the plugin is not listed, unless it was asked for.
    if (std::ranges::none_of(report_.cases, [&](const CaseReport& each) { return is_asked_for(each.name); }))
      skip(options_.only, "it does not apply to this plugin");
    redact();
    report_.library = subject_.library;
    report_.ok = std::ranges::none_of(report_.cases,
                                      [](const CaseReport& each) { return each.verdict == Verdict::failed; });
    report_.complete =
        skip_reason_.empty() && !skipped_any_ && options_.only.empty() && report_.not_called.empty();
    return report_;
  }

 private:
  void add(const std::string& name, const CaseResult& result) {
    CaseReport& added = report_.cases.emplace_back(CaseReport{name, {}, result.findings, result.note});
    if (!result.findings.empty()) {
      added.verdict = Verdict::failed;
    } else if (!result.obstacle.empty()) {
      added = {name, Verdict::not_run, {}, result.obstacle};
      skipped_any_ = true;
    }
  }
  void skip(const std::string& name, const std::string& why) {
    report_.cases.push_back({name, Verdict::not_run, {}, why});
  }
  // Skips all later cases unless the last one passed.
  void require_last() {
    const CaseReport& last = report_.cases.back();
    if (last.verdict == Verdict::failed) skip_reason_ = text("mend the findings of {} first", last.name);
    if (last.verdict == Verdict::not_run) skip_reason_ = last.note;
  }

  void redact() {
    for (CaseReport& each : report_.cases) {
      each.note = secrets_.redact(each.note);
      for (std::string& found : each.findings) found = secrets_.redact(found);
    }
    for (Reply& call : report_.calls) call.reason = secrets_.redact(call.reason);
  }

  void description() {
    const Result<Inspection> inspected = inspect_in_subprocess(subject_.library, options_.limit);
    inspection_ = inspected.value_or(Inspection());
    report_.name = inspection_.name;
    report_.version = inspection_.version;
    add("description",
        {.findings = inspection_.problems, .obstacle = inspected ? "" : inspected.error().str()});
    require_last();
  }

  void schema() {
    if (!skip_reason_.empty()) return skip("schema", skip_reason_);

    CaseResult result =
        run_case(options_.limit, "let no $ref lead back to itself", [&](const WorkerContext& worker) {
          worker.begin_step("the reading of its config_schema", options_.limit);
          return check_schema(inspection_.config_schema, subject_, resolved_);
        });
    config_ = result.config;
    if (!inspection_.config_schema && result.findings.empty() && result.obstacle.empty())
      return skip("schema", "it declares none, so any config is accepted");
    skip_reason_ = std::exchange(result.note, "");
    add("schema", result);
    require_last();
  }

  // `config_` may hold only the schema's defaults, so it does not tell.
  bool is_config_given() const { return !subject_.entry.config.is_null(); }
  bool may_be_real() const { return is_config_given() && !options_.allow_effects; }

  void choose_hooks() {
    if (!skip_reason_.empty()) return;
    for (const CataloguedHook& hook : catalogue()) {
      const bool is_sample = std::ranges::count(samples_for_any_hook, std::string_view(hook.name)) > 0;
      if (!inspection_.provides(hook.name) && !(is_sample && inspection_.provides(any_hook))) continue;
      if (may_be_real() && changes_things(hook)) {
        report_.not_called.emplace_back(hook.name);
      } else {
        hooks_.push_back(&hook);
      }
    }
    std::ranges::stable_sort(hooks_, {}, call_order);
    if (hooks_.empty() && may_be_real()) skip_reason_ = "its hooks could change what its config names";
    if (std::ranges::count(hooks_, find_hook(hooks::page.name)) > 0) {
      options_.warn(
          text("{} is a pager: up to {} test pages may be sent, at the level warning and with one key",
               inspection_.name, calls_to_each_hook));
    }
  }

  CaseResult run_call_case(const CallCase& call_case, const WorkerContext& worker) const {
    const OrDefect<const rehome_plugin*> plugin = load(subject_.library);
    if (!plugin) return finding(plugin.error().advice);
    const Result<ScratchBox> box = ScratchBox::make(worker.scratch(), subject_);
    if (!box) return {.obstacle = box.error().str()};
    const Setup setup{subject_.name, config_, box->config().box};
    CaseContext context{setup, **plugin, *box, worker, hooks_, options_.limit, report_.calls};
    const Status ran = call_case.run(context);
    const Lock lock(context.mutex);
    CaseResult result{{context.findings.begin(), context.findings.end()}, context.note, "", context.baseline};
    if (ran) return result;
    if (&call_case != &call_cases.front()) {
      result.findings.push_back(text("it did not start here ({}); {}", ran.error(), call_case.advice));
    } else if (!is_config_given()) {
      result.obstacle = text("it does not start without a config ({}); give --config FILE", ran.error());
    } else {
      result.findings.push_back(text("it did not start ({}); mend the config, or `start`", ran.error()));
    }
    return result;
  }

  bool is_asked_for(std::string_view name) const {
    return options_.only.empty() || options_.only == name || name.starts_with(options_.only + "-");
  }

  void add_call_case(const CallCase& call_case) {
    const bool is_first = &call_case == &call_cases.front();
    const bool is_service = std::string_view(call_case.name) == service_case;
    if (is_service && !inspection_.has_service) return;
    if (!skip_reason_.empty()) return skip(call_case.name, skip_reason_);
    if (is_service && may_be_real()) return add(call_case.name, {.obstacle = needs_consent});
    if (!is_first && !is_asked_for(call_case.name)) return skip(call_case.name, "it was not asked for");
    if (std::string_view(call_case.name) == concurrency_case && !inspection_.reentrant)
      return skip(call_case.name, "it is not REHOME_REENTRANT, so its calls never overlap");
    const CaseResult result = run_case(options_.limit, call_case.advice, [&](const WorkerContext& worker) {
      return run_call_case(call_case, worker);
    });
    add(call_case.name, result);
    if (!is_first) return;
    report_.calls = result.calls;
    require_last();
  }

  CaseResult run_contract_case(const contracts::Case& contract, const WorkerContext& worker) const {
    worker.leave_orphans_to_supervisor();
    contracts::Trial trial{.plan = {.root = worker.scratch(),
                                    .overlay = wiring_for(subject_, inspection_, Observers::left_out),
                                    .store = options_.store,
                                    .limit = options_.limit},
                           .thorough = options_.thorough,
                           .announce = std::bind_front(&WorkerContext::begin_step, &worker)};
    trial.judge(contract.run(trial), contract.advice);
    return {trial.findings, trial.note, trial.obstacle};
  }

  // The moves take longest, and longer still when they fail, so they run only while all else has passed.
  void add_contract_cases() {
    std::string blocker;
    for (const contracts::Case& each : contracts::cases_for(inspection_.hooks, inspection_.wraps)) {
      if (!skip_reason_.empty()) {
        skip(each.name, skip_reason_);
      } else if (!options_.runs_suites || !is_asked_for(each.name)) {
        add(each.name, {.obstacle = "it was not asked for"});
      } else if (may_be_real()) {
        add(each.name, {.obstacle = needs_consent});
      } else if (each.name.starts_with("moves-") && !blocker.empty()) {
        add(each.name, {.obstacle = blocker});
      } else {
        const CaseResult result = run_case(options_.limit, each.advice, [&](const WorkerContext& worker) {
          return run_contract_case(each, worker);
        });
        add(each.name, result);
        if (blocker.empty())
          blocker =
              result.findings.empty() ? result.obstacle : text("mend the findings of {} first", each.name);
      }
    }
  }

  const Subject& subject_;
  const Options& options_;
  ResolvedConfig resolved_;
  Secrets secrets_;
  Value config_;
  Inspection inspection_;
  std::vector<const CataloguedHook*> hooks_;
  std::string skip_reason_;  // Why no further case can be run.
  bool skipped_any_ = false;
  Verification report_;
};

}  // namespace

std::vector<std::string> case_names() {
  std::vector<std::string> names = contracts::all_names();
  for (const CallCase& call_case : call_cases) names.emplace_back(call_case.name);
  return names;
}

Verification verify(const Subject& subject, const Options& options) {
  return Verifier(subject, options).all();
}

}  // namespace rehome::verify
