// Serves `fault` by the files in the `dir` of its config:
//   points  gets a line for each point that is reached
//   kill    "POINT N": the process is killed when `points` has that line for the Nth time
//   block   "POINT": the point gives an error for as long as the file is there
#include <csignal>
#include <cstdio>
#include <fstream>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;

int times_reached(const std::string& dir, std::string_view point) {
  std::ifstream points(dir + "/points");
  int times = 0;
  for (std::string line; std::getline(points, line);) times += line == point ? 1 : 0;
  return times;
}

rehome_outcome at_point(Call& call) {
  const std::string& dir = call.state<std::string>();
  const std::string_view point = call.args()["point"].as_string();
  std::ofstream(dir + "/points", std::ios::app) << point << '\n';
  std::string wanted;
  if (int time = 0; std::ifstream(dir + "/kill") >> wanted >> time && wanted == point &&
                    times_reached(dir, point) >= time) {
    // The test may be withdrawing the file just now. Whoever removes it has decided.
    if (std::remove((dir + "/kill").c_str()) == 0) std::raise(SIGKILL);
  }
  if (std::ifstream(dir + "/block") >> wanted && wanted == point) {
    return call.refuse(REHOME_WAIT, REHOME_CODE_UNAVAILABLE, "a fault was injected", "RAW-FAULT-TEXT");
  }
  return REHOME_OK;
}

rehome::sdk::Plugin describe() {
  return rehome::sdk::Plugin("faults", "1")
      .on_start([](Call& call) {
        call.keep(std::make_shared<std::string>(call.args()["config"]["dir"].as_string()));
        return REHOME_OK;
      })
      .provide("fault", at_point);
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
