#include "core/host/script.h"

#include <sysexits.h>

#include "core/host/helper_process.h"
#include "core/host/plugin_config.h"
#include "core/host/wiring.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/internal/os/process.h"

namespace rehome {
namespace {

// The script's output is read to one byte more than an item may have, so that an oversized item is noticed.
constexpr size_t output_limit = item_data_limit + 1;

// A hook with trait::seam, such as `fault`, acts on the process that calls it. So its script runs as this
// process's own child.
Result<ScriptAnswer> run_as_child(const Task& task, const ScriptRequest& request,
                                  const Variables& environment) {
  const Finished finished = TRY(run_command({.arguments = request.command,
                                             .environment = environment,
                                             .input = request.input,
                                             .timeout = task.time_left(),
                                             .output_limit = output_limit,
                                             .cancelled = [&task] { return !task.check_not_cancelled(); }}));
  return ScriptAnswer{finished.exit_status, finished.output, finished.errors};
}

// Any other script runs under a helper, which kills whatever the script leaves running.
Result<ScriptAnswer> run_under_helper(const Task& task, const ScriptRequest& request,
                                      const Variables& environment) {
  const HostServices services{.time_left = [&] { return task.time_left(); },
                              .log = [&](Level level, std::string_view line) { task.log(level, line); }};
  const std::unique_ptr<HelperProcess> helper = TRY(HelperProcess::launch(
      task.wiring().config().plugin_dir, text("the script of {}", task.hook()->name), environment));
  return helper->ask(services, {.verb = HelperVerb::script, .body = encode(request)})
      .and_then(decode<ScriptAnswer>);
}

Result<Variables> environment_for(const Task& task, const Binding& binding, Secrets& secrets,
                                  const Variables& extra) {
  std::vector<std::string> found;
  Variables environment = TRY(child_environment(binding.variables, found));
  for (const std::string& secret : found) secrets.add(secret);
  const CallSubject subject = task.subject() != nullptr ? *task.subject() : CallSubject();
  // What the binding lists is there already, and wins.
  environment.insert({{"REHOME_HOOK", task.hook()->name},
                      {"REHOME_BOX", task.wiring().config().box.name.str()},
                      {"REHOME_HOST", subject.host},
                      {"REHOME_APP", subject.app},
                      {"REHOME_MOVE", subject.move},
                      {"REHOME_DIR", subject.dir}});
  environment.insert(extra.begin(), extra.end());
  return environment;
}

}  // namespace

Status check_script(const Binding& binding) {
  if (binding.kind != Binding::Kind::script) return {};
  std::vector<std::string> secrets;
  return check_runnable(
      {.arguments = binding.command, .environment = TRY(child_environment(binding.variables, secrets))});
}

Result<Value> run_script(const Task& task, const Binding& binding, Secrets& secrets, const Value& input,
                         const Variables& extra) {
  TRY(task.check_not_cancelled());
  const Variables environment = TRY(environment_for(task, binding, secrets, extra));
  const ScriptRequest request{binding.command, to_json(input) + "\n", output_limit};
  const ScriptAnswer finished =
      TRY(task.hook()->is(trait::seam) ? run_as_child(task, request, environment)
                                       : run_under_helper(task, request, environment));
  if (finished.exit_status == 0 && task.hook()->name == std::string_view(hooks::item_seal.name))
    return encode(ItemData{finished.output});
  const Value printed = parse_json(finished.output).value_or(Value());
  if (finished.exit_status == 0) return printed.kind() == Value::Kind::map ? printed : Value();
  const char* hook = task.hook()->name;
  Failure refused = caused_by(
      finished.exit_status == EX_TEMPFAIL
          ? waiting(Code::other, "the script of {} asks to wait", hook)
          : failure(Code::other, "the script of {} exited with status {}", hook, finished.exit_status),
      std::string(trim(finished.errors)));
  refused.value().retry_after_ms = printed["retry_after"].as_int();
  return refused;
}

}  // namespace rehome
