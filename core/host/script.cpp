#include "core/host/script.h"

#include <sysexits.h>

#include "core/host/helper_process.h"
#include "core/host/wiring.h"
#include "sdk/cpp/hooks/items.h"
#include "sdk/internal/os/command.h"

namespace rehome {
namespace {

// One byte more than an item may have shows that it has too many.
constexpr size_t output_limit = item_data_limit + 1;

// A seam is there to act on the process that calls it, so its script is that process's own child.
Result<ScriptAnswer> run_as_child(const Task& task, const ScriptRequest& request,
                                  const Variables& environment) {
  const Finished finished = TRY(run_command({.arguments = request.command,
                                             .environment = environment,
                                             .input = request.input,
                                             .timeout = task.time_left(),
                                             .output_limit = output_limit,
                                             .cancelled = [&task] { return !task.carry_on(); }}));
  return ScriptAnswer{finished.exit_status, finished.output, finished.errors};
}

// When the helper ends, so does all that the script left running.
Result<ScriptAnswer> run_under_helper(const Task& task, const ScriptRequest& request,
                                      const Variables& environment) {
  const Services services{.time_left = [&] { return task.time_left(); },
                          .log = [&](Level level, std::string_view line) { task.log(level, line); }};
  const std::unique_ptr<HelperProcess> helper = TRY(HelperProcess::launch(
      task.wiring().config().plugin_dir, text("the script of {}", task.hook()->name), environment));
  return helper->ask(services, {.verb = HelperVerb::script, .body = encode(request)})
      .and_then(decode<ScriptAnswer>);
}

}  // namespace

Result<Value> run_script(const Task& task, const std::vector<std::string>& command,
                         const Variables& environment, const Value& args) {
  TRY(task.carry_on());
  const ScriptRequest request{command, to_json(args) + "\n", output_limit};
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
