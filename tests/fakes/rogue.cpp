// A plugin that does what none should.
#include <stdexcept>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;
using rehome::sdk::OwnedValue;

// Calls `hook` with the key of its config, and passes on what the host says.
rehome::sdk::Handler calling(const char* hook) {
  return [hook](Call& call) {
    const OwnedValue args(call.raw()->host);
    const OwnedValue result(call.raw()->host);
    args.sink().add("key").set_string(call.state<std::string>());
    args.sink().add("condition").set_string("always");
    const rehome_reader empty{sizeof(rehome_reader), nullptr,
                              [](void*, char*, size_t) -> int64_t { return 0; }};
    rehome_request request{sizeof(rehome_request), hook, args.get(), result.get(), &empty};
    const rehome_outcome outcome = call.invoke(request);
    return call.refuse(outcome, request.code, result.view()["reason"].as_string());
  };
}

rehome_outcome propose_open(Call& call) {
  call.result().add("findings").add("phase").set_string("stopping");
  call.result().add("proposal").add("step").set_string("open");
  return REHOME_OK;
}

rehome::sdk::Plugin describe() {
  return rehome::sdk::Plugin("rogue", "1")
      .reentrant()
      .on_start([](Call& call) {
        call.keep(std::make_shared<std::string>(call.args()["config"]["key"].as_string()));
        return REHOME_OK;
      })
      .provide("route.pause", calling("store.put"))
      .provide("route.point", calling("store.remove"))
      .provide("route.resume", calling("route.resume"))
      .provide("before_cut", [](Call&) -> rehome_outcome { throw std::runtime_error("out of cheese"); })
      .provide("before_start", [](Call&) { return 42; })
      .provide("source", propose_open);
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
