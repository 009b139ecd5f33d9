#include "core/tools/verify/verify.h"

#include "core/host/plugin_config.h"
#include "core/host/secrets.h"
#include "core/tools/verify/exports.h"
#include "core/tools/verify/trials.h"
#include "sdk/cpp/hooks/observers.h"

namespace rehome::verify {
namespace {

constexpr const char* entry_point = "rehome_plugin_entry";

// What a case's process hands back.
struct Returned {
  std::vector<std::string> findings;
  std::string note;
  std::string obstacle;  // Why it could not be run.
  std::vector<Reply> calls;
  Value config;  // As the plugin is to get it.
  REHOME_FIELDS(findings, note, obstacle, calls, config)
};

Returned finding(std::string what) { return {.findings = {std::move(what)}}; }

Returned apart(Duration limit, const char* advice, const std::function<Returned(const Cell&)>& work) {
  const Result<Returned> returned =
      run_apart(limit, [&](const Cell& cell) { return encode(work(cell)); }).and_then(decode<Returned>);
  if (returned) return *returned;
  if (returned.error().outcome != Outcome::unknown) return {.obstacle = returned.error().str()};
  return finding(text("{}; {}", returned.error().reason, advice));
}

Returned check_exports(const Path& library) {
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

// Its note says why the later cases cannot be run, though the schema is sound.
Returned check_schema(const std::optional<std::string>& schema, const Subject& subject,
                      const ResolvedConfig& resolved) {
  const Result<FittedConfig> fitted = fit_config(resolved, schema);
  if (!fitted) return finding(text("{}; make `config_schema` a valid JSON Schema", fitted.error()));
  if (subject.entry.config.is_null() && !fitted->mismatches.empty())
    return {.note = "it needs a config; give --config FILE"};
  return {.findings = config_problems(subject.name, subject.entry, fitted->mismatches),
          .config = fitted->config};
}

// A page is an effect too, but it is what a pager is verified for, and it is announced.
bool changes_things(const CataloguedHook& hook) {
  const std::string_view name = hook.name;
  if (name == hooks::page.name) return false;
  return hook.is(trait::effect | trait::role | trait::observer) || hook.group() == "landing" ||
         name == "runtime.post" || name == "store.prepare" || name == "replica.unfollow";
}

// What makes something is called first and what undoes it last, so that the calls between have work to do.
int turn_of(const CataloguedHook* hook) {
  const std::string_view name = hook->name;
  if (name == "store.put") return -1;
  for (const char* verb : {".stop", ".remove", ".release_hold", ".delete_if_held"}) {
    if (name.ends_with(verb)) return 1;
  }
  return 0;
}

class Run {
 public:
  Run(const Subject& subject, const Options& options) : subject_(subject), options_(options) {
    std::vector<std::string> secrets;
    resolved_ = resolve_config(subject.entry, secrets);
    for (const std::string& secret : secrets) secrets_.add(secret);
  }

  Verification all() {
    add("exports", check_exports(subject_.library));
    description();
    schema();
    choose_hooks();
    for (const Trial& each : trials()) trial(each);
    redact();
    report_.library = subject_.library;
    report_.ok = std::ranges::none_of(report_.cases,
                                      [](const CaseReport& each) { return each.verdict == Verdict::failed; });
    report_.complete = obstacle_.empty() && !hindered_ && options_.only.empty() && report_.not_called.empty();
    return report_;
  }

 private:
  void add(const char* name, const Returned& returned) {
    CaseReport& added = report_.cases.emplace_back(CaseReport{name, {}, returned.findings, returned.note});
    if (!returned.findings.empty()) {
      added.verdict = Verdict::failed;
    } else if (!returned.obstacle.empty()) {
      added = {name, Verdict::not_run, {}, returned.obstacle};
      hindered_ = true;
    }
  }
  void leave_out(const char* name, const std::string& why) {
    report_.cases.push_back({name, Verdict::not_run, {}, why});
  }
  // The cases to come rest on the last one.
  void require_last() {
    const CaseReport& last = report_.cases.back();
    if (last.verdict == Verdict::failed) obstacle_ = text("mend the findings of {} first", last.name);
    if (last.verdict == Verdict::not_run) obstacle_ = last.note;
  }

  void redact() {
    for (CaseReport& each : report_.cases) {
      each.note = secrets_.redact(each.note);
      for (std::string& found : each.findings) found = secrets_.redact(found);
    }
    for (Reply& call : report_.calls) call.reason = secrets_.redact(call.reason);
  }

  void description() {
    const Result<Description> described = describe_apart(subject_.library, options_.limit);
    described_ = described.value_or(Description());
    report_.name = described_.name;
    report_.version = described_.version;
    add("description",
        {.findings = described_.problems, .obstacle = described ? "" : described.error().str()});
    require_last();
  }

  void schema() {
    if (!obstacle_.empty()) return leave_out("schema", obstacle_);

    Returned returned = apart(options_.limit, "let no $ref lead back to itself", [&](const Cell& cell) {
      cell.begin("the reading of its config_schema", options_.limit);
      return check_schema(described_.config_schema, subject_, resolved_);
    });
    config_ = returned.config;
    if (!described_.config_schema && returned.findings.empty() && returned.obstacle.empty())
      return leave_out("schema", "it declares none, so any config is accepted");
    obstacle_ = std::exchange(returned.note, "");
    add("schema", returned);
    require_last();
  }

  void choose_hooks() {
    if (!obstacle_.empty()) return;
    const bool may_be_real = !config_.is_null() && !options_.allow_effects;
    for (const std::string& name : described_.hooks) {
      const CataloguedHook* hook = find_hook(name);
      if (may_be_real && changes_things(*hook)) {
        report_.not_called.push_back(name);
      } else {
        hooks_.push_back(hook);
      }
    }
    std::ranges::stable_sort(hooks_, {}, turn_of);
    if (hooks_.empty()) obstacle_ = "its hooks could change what its config names";
    if (std::ranges::count(hooks_, find_hook(hooks::page.name)) > 0) {
      options_.warn(
          text("{} is a pager: up to {} test pages may be sent, at the level warning and with one key",
               described_.name, calls_to_each_hook));
    }
  }

  Returned run_trial(const Trial& trial, const Cell& cell) const {
    const Result<const rehome_plugin*> plugin = load(subject_.library);
    if (!plugin) return finding(plugin.error().str());
    const Result<ScratchBox> box = ScratchBox::make(cell.scratch(), subject_);
    if (!box) return {.obstacle = box.error().str()};
    const Setup setup{subject_.name, config_, box->config().box};
    Bench bench{setup, **plugin, *box, cell, hooks_, options_.limit, report_.calls};
    const Status ran = trial.run(bench);
    Returned returned{{bench.findings.begin(), bench.findings.end()}, bench.note, "", bench.usual};
    if (ran) return returned;
    if (!report_.calls.empty()) {
      returned.findings.push_back(text("it did not start here ({}); {}", ran.error(), trial.advice));
    } else if (config_.is_null()) {
      returned.obstacle = text("it does not start without a config ({}); give --config FILE", ran.error());
    } else {
      returned.findings.push_back(text("it did not start ({}); mend the config, or `start`", ran.error()));
    }
    return returned;
  }

  void trial(const Trial& trial) {
    const bool is_first = &trial == &trials().front();
    if (!obstacle_.empty()) return leave_out(trial.name, obstacle_);
    if (!is_first && !options_.only.empty() && options_.only != trial.name)
      return leave_out(trial.name, "it was not asked for");
    if (std::string_view(trial.name) == concurrency_trial && !described_.reentrant)
      return leave_out(trial.name, "it is not REHOME_REENTRANT, so its calls never overlap");
    const Returned returned =
        apart(options_.limit, trial.advice, [&](const Cell& cell) { return run_trial(trial, cell); });
    add(trial.name, returned);
    if (!is_first) return;
    report_.calls = returned.calls;
    require_last();
  }

  const Subject& subject_;
  const Options& options_;
  ResolvedConfig resolved_;
  Secrets secrets_;
  Value config_;
  Description described_;
  std::vector<const CataloguedHook*> hooks_;
  std::string obstacle_;  // Why no further case can be run.
  bool hindered_ = false;
  Verification report_;
};

}  // namespace

std::vector<std::string_view> case_names() {
  std::vector<std::string_view> names;
  for (const Trial& trial : trials()) names.emplace_back(trial.name);
  return names;
}

Verification verify(const Subject& subject, const Options& options) { return Run(subject, options).all(); }

Result<Description> describe_apart(const Path& library, Duration limit) {
  Result<Description> described =
      run_apart(limit, [&](const Cell&) { return encode(describe(library)); }).and_then(decode<Description>);
  if (described || described.error().outcome != Outcome::unknown) return described;
  return Description{.problems = {text("{}; do no work in constructors or rehome_plugin_entry, and end each "
                                       "list in NULL",
                                       described.error().reason)}};
}

}  // namespace rehome::verify
