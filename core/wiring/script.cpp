#include "core/wiring/script.h"

#include <sysexits.h>

#include "sdk/model/hooks/items.h"
#include "sdk/support/command.h"

namespace rehome {

Result<Value> run_script(const Task& task, const std::vector<std::string>& command, const Value& args) {
  constexpr size_t longest_cause = 2000;
  TRY(task.carry_on());
  Command script{.arguments = command, .input = to_json(args) + "\n", .timeout = task.time_left()};
  script.cancelled = [&task] { return !task.carry_on(); };
  // One byte more than an item may have shows that it has too many.
  script.output_limit = item_data_limit + 1;
  const Finished finished = TRY(run_command(script));
  if (finished.exit_status == 0 && task.hook()->name == std::string_view(hooks::item_seal.name))
    return encode(ItemData{finished.output});
  if (finished.exit_status == 0) {
    Result<Value> printed = parse_json(finished.output);
    return printed && printed->kind() == Value::Kind::map ? printed : Value();
  }
  const char* hook = task.hook()->name;
  return caused_by(
      finished.exit_status == EX_TEMPFAIL
          ? waiting(Code::other, "the script of {} asks to wait", hook)
          : failure(Code::other, "the script of {} exited with status {}", hook, finished.exit_status),
      std::string(trim(finished.errors).substr(0, longest_cause)));
}

}  // namespace rehome
