// A wrapper for any hook. It logs each call that takes at least `slow_ms`, with its outcome.
#include <array>
#include <chrono>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;
using rehome::sdk::Plugin;

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {"slow_ms": {"type": "integer", "minimum": 0, "default": 0}}
})";

struct Settings {
  std::chrono::milliseconds slow;
};

rehome_outcome start(Call& call) {
  const std::chrono::milliseconds slow(call.args()["config"]["slow_ms"].as_int());
  call.keep(std::make_shared<Settings>(Settings{slow}));
  return REHOME_OK;
}

// Calls may overlap, so guard whatever you add to the state.
rehome_outcome around(Call& call) {
  constexpr std::array outcomes{"ok", "wait", "fail", "unknown"};
  const auto began = std::chrono::steady_clock::now();
  const rehome_outcome outcome = call.next();
  const auto took =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - began);
  if (took >= call.state<Settings>().slow) {
    call.log(REHOME_LOG_INFO, std::string("my-wrapper saw ") + call.raw()->hook + " answer " +
                                  outcomes.at(static_cast<size_t>(outcome)) + " in " +
                                  std::to_string(took.count()) + " ms");
  }
  return outcome;
}

Plugin describe() {
  return Plugin("my-wrapper", "0.1.0")
      .reentrant()
      .wraps()
      .config_schema(schema)
      .on_start(start)
      .provide("*", around);
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
