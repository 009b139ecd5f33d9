// Wraps `store.put` of any store, and makes writes time out. The caller gets the outcome `unknown` for each
// key that begins with `loses`. The config's schema has the details.
#include <atomic>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "loses": {"type": "string", "description": "The prefix of the keys that are affected; else all are."},
    "what": {"enum": ["request", "answer"],
             "description": "With `request`, the default, nothing is written. With `answer`, it is."},
    "every": {"type": "integer", "minimum": 1, "description": "Affects only every Nth of those writes."}
  }
})";

struct Losses {
  std::string prefix;
  bool loses_answer = false;
  int64_t every = 1;
  std::atomic<int64_t> writes = 0;
};

rehome_outcome start(Call& call) {
  const rehome::sdk::View config = call.args()["config"];
  auto losses = std::make_shared<Losses>();
  losses->prefix = config["loses"].as_string();
  losses->loses_answer = config["what"].as_string() == "answer";
  losses->every = std::max<int64_t>(1, config["every"].as_int());
  call.keep(std::move(losses));
  return REHOME_OK;
}

rehome_outcome put(Call& call) {
  auto& losses = call.state<Losses>();
  if (!call.args()["key"].as_string().starts_with(losses.prefix) || ++losses.writes % losses.every != 0)
    return call.next();
  if (losses.loses_answer) call.next();
  return call.refuse(REHOME_UNKNOWN, REHOME_CODE_UNAVAILABLE, "the store timed out");
}

rehome::sdk::Plugin describe() {
  return rehome::sdk::Plugin("lossy-store", "1")
      .reentrant()
      .wraps()
      .config_schema(schema)
      .on_start(start)
      .provide("store.put", put);
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
