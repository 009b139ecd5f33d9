// Serves `fault` by the files in the `dir` of its config:
//   points  gets a line for each point that is reached
//   kill    "POINT N": the process is killed when `points` has that line for the Nth time; so too
//           for each other file whose name begins so
//   sweep   while it is there, the process is killed at each point that `points` does not have yet
//   block   "POINT": the point gives an error for as long as the file is there
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false, "required": ["dir"],
  "properties": {"dir": {"type": "string", "description": "The directory of the files that direct it."}}
})";

int times_reached(const std::string& dir, std::string_view point) {
  std::ifstream points(dir + "/points");
  int times = 0;
  for (std::string line; std::getline(points, line);) times += line == point ? 1 : 0;
  return times;
}

void kill_if_due(const std::string& file, const std::string& dir, std::string_view point) {
  std::string wanted;
  int time = 0;
  if (!(std::ifstream(file) >> wanted >> time) || wanted != point || times_reached(dir, point) < time) return;
  // Each file that is gone stands for one death.
  static std::mutex dying;
  const std::lock_guard lock(dying);
  // The test may be withdrawing the file just now. Whoever removes it has decided.
  if (std::remove(file.c_str()) == 0) std::raise(SIGKILL);
}

rehome_outcome at_point(Call& call) {
  const std::string& dir = call.state<std::string>();
  const std::string_view point = call.args()["point"].as_string();
  std::ofstream(dir + "/points", std::ios::app) << point << '\n';
  std::error_code gone;
  if (std::filesystem::exists(dir + "/sweep", gone) && times_reached(dir, point) == 1) std::raise(SIGKILL);
  for (const auto& entry : std::filesystem::directory_iterator(dir, gone)) {
    if (entry.path().filename().native().rfind("kill", 0) == 0) kill_if_due(entry.path(), dir, point);
  }
  std::string wanted;
  if (std::ifstream(dir + "/block") >> wanted && wanted == point) {
    return call.refuse(REHOME_WAIT, REHOME_CODE_UNAVAILABLE, "a fault was injected", "RAW-FAULT-TEXT");
  }
  return REHOME_OK;
}

rehome::sdk::Plugin describe() {
  return rehome::sdk::Plugin("faults", "1")
      .config_schema(schema)
      .on_start([](Call& call) {
        call.keep(std::make_shared<std::string>(call.args()["config"]["dir"].as_string()));
        return REHOME_OK;
      })
      .provide("fault", at_point);
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
