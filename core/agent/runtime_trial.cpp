#include "core/agent/runtime_trial.h"

#include "core/moves/locate.h"
#include "core/moves/records.h"
#include "sdk/model/hooks/runtime.h"

namespace rehome {
namespace {

std::vector<Instance> instances_to_check(Task& task, const App& app) {
  const Config& config = task.wiring().config();
  std::vector<Instance> instances;
  const std::vector<Row> rows = task.call(hooks::registry_rows, {}).value_or(Rows()).rows;
  for (const Row& row : rows) {
    if (row.app == app.name) instances.push_back(locate_instance(config, row.host, row.app, row));
  }
  if (!instances.empty()) return instances;
  for (const Record& record : read_instances(task).value_or(std::vector<Record>())) {
    if (record.app != app.name) continue;
    instances.push_back(locate_instance(config, record.host, record.app, std::nullopt));
    instances.back().port = app.ports.first;
    break;
  }
  return instances;
}

}  // namespace

Result<std::vector<std::string>> warnings_of_runtime(Task& task, const Instance& instance) {
  const std::string& runtime = instance.app.runtime;
  if (!task.is_wired(hooks::runtime_check) ||
      (!runtime.empty() && task.wiring().plugin(runtime).provided(hooks::runtime_check.name) == nullptr))
    return std::vector<std::string>();
  return TRY(task.call(hooks::runtime_check, {instance})).warnings;
}

void check_runtimes(Task& task, Problems& problems, std::vector<std::string>& warnings) {
  for (const auto& [name, app] : task.wiring().config().apps) {
    if (app.runtime.empty()) continue;
    for (const Instance& instance : instances_to_check(task, app)) {
      const Result<std::vector<std::string>> found = warnings_of_runtime(task, instance);
      if (found) warnings.insert(warnings.end(), found->begin(), found->end());
      if (!found) problems.push_back(text("this box cannot run {}: {}", instance.host, found.error()));
    }
  }
}

}  // namespace rehome
