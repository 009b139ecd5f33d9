// The contract suites of `rehome plugin verify`, which check what a plugin does and not only how it answers.
// A suite is a list of cases. Each case runs in a subprocess, on scratch boxes that have the plugin wired in.
// docs/testing.md lists them.
#pragma once

#include <functional>

#include "core/tools/sandbox/scratch_fleet.h"

namespace rehome::contracts {

// The entry under `items` to which a plugin that provides the item hooks is wired.
constexpr const char* trial_item = "plugin";

// The inputs of one case, and what it finds.
struct Trial {
  sandbox::FleetPlan plan;  // Its overlay wires the plugin. Its `limit` is that of one step.
  bool thorough = false;    // Use the full sizes, and try every fault point.
  // Names the next step, as in "a live move". The process is killed if the step outlasts the given time.
  std::function<void(std::string_view, Duration)> announce;

  std::string step;                   // The step that began last.
  std::vector<std::string> findings;  // Each says what is wrong and how to fix it.
  std::string note;                   // What a pass does not show.
  std::string obstacle;               // Why the case could not be run.

  // Begins a step, or gives one that has made progress its time anew. The case's own waits end at the limit,
  // so that they can say what they waited for before the process is killed.
  void begin(std::string name) {
    step = std::move(name);
    announce(step, 3 * plan.limit);
  }
  // Records that the case cannot be run, and returns an error with which to leave it.
  Failure cannot_run(std::string why) {
    obstacle = std::move(why);
    return failure(Code::unavailable, "{}", obstacle);
  }
  // Adds a finding about the current step, unless `checked` is ok or the case cannot be run.
  void judge(const Status& checked, std::string_view advice) {
    if (!checked && obstacle.empty())
      findings.push_back(text("in {}, {}; {}", step, checked.error(), advice));
  }
};

// Returns an error with this reason unless `holds`.
template <class... Args>
Status require(bool holds, Format<Args...> otherwise, const Args&... args) {
  return holds ? Status() : failure<Args...>(Code::other, otherwise, args...);
}

// Calls a hook, and names it in an error.
template <class Args, class Answer>
Result<Answer> ask(Context& context, const Hook<Args, Answer>& hook, const std::type_identity_t<Args>& args,
                   const Streams& streams = {}) {
  return context.call(hook, args, streams).map_error([&](Error error) {
    error.reason = text("{} gave {} ({}): {}", hook.name, error.outcome, error.code, error.reason);
    return error;
  });
}

// Returns an error unless `result` is one with `code`. `call` describes the call.
template <class T>
Status require_refusal(const Result<T>& result, Code code, std::string_view call) {
  if (result) return failure(Code::other, "{} succeeded, and did not give the code {}", call, code);
  return require(result.error().code == code, "{} did not give the code {} ({})", call, code, result.error());
}

struct Case {
  std::string name;    // SUITE or SUITE-PART.
  std::string advice;  // What to fix if `run` fails, crashes or hangs.
  std::function<Status(Trial&)> run;
};

// Returns the cases for a plugin that provides these hooks, in order. There are none for a pager. Each case
// relies on those of other suites before it.
std::vector<Case> cases_for(const std::vector<std::string>& hooks, bool wraps);
// Returns the name of every suite and case.
std::vector<std::string> all_names();

// The suites. `advice` is for the kind of plugin that takes part in the moves.
std::vector<Case> store_cases();
Case round_trip_case();
Case item_case();
Case router_case();
Case runtime_case();
std::vector<Case> move_cases(const std::string& advice);

}  // namespace rehome::contracts
