// A pager that does as the file `mood` in its config's `dir` says, and notes each call in `heard` there.
// The mood is JSON: `hang` while it is true, `outcome` as a number, and `result`.
#include <chrono>
#include <fstream>
#include <iterator>
#include <thread>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;
using rehome::sdk::OwnedValue;

std::string json_of(const rehome_host* host, const rehome_value* value) {
  std::string json;
  const rehome_writer writer{sizeof(rehome_writer), &json, [](void* self, const char* bytes, size_t length) {
                               static_cast<std::string*>(self)->append(bytes, length);
                               return 0;
                             }};
  host->to_json(value, &writer);
  return json;
}

OwnedValue read_mood(const Call& call) {
  std::ifstream file(call.state<std::string>() + "/mood");
  const std::string json(std::istreambuf_iterator<char>(file), {});
  OwnedValue mood(call.raw()->host);
  call.raw()->host->from_json(mood.get(), json.data(), json.size());
  return mood;
}

rehome_outcome page(Call& call) {
  const rehome_host* host = call.raw()->host;
  const OwnedValue mood = read_mood(call);
  const auto outcome = static_cast<rehome_outcome>(mood.view()["outcome"].as_int());
  std::ofstream(call.state<std::string>() + "/heard", std::ios::app)
      << "[" + std::to_string(outcome) + "," + json_of(host, call.raw()->args) + "]\n";
  while (read_mood(call).view()["hang"].as_bool()) {
    if (call.time_left_ms() == 0) return call.refuse(REHOME_WAIT, REHOME_CODE_CANCELLED, "it hung");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  const std::string result = json_of(host, host->get(mood.get(), "result"));
  host->from_json(call.raw()->result, result.data(), result.size());
  return outcome == REHOME_OK ? outcome : call.refuse(outcome, REHOME_CODE_UNAVAILABLE, "it is down");
}

rehome::sdk::Plugin describe() {
  return rehome::sdk::Plugin("moody-pager", "1")
      .on_start([](Call& call) {
        call.keep(std::make_shared<std::string>(call.args()["config"]["dir"].as_string()));
        return REHOME_OK;
      })
      .provide("page", page);
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
