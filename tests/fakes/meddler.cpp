// A plugin for the tests of extensions. It notes each call in the `log` of its config, and then acts as its
// `mode` says. The definitions WRAPS, NEEDS and SERVICE choose what it declares.
#include <chrono>
#include <fstream>
#include <thread>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;

struct Meddler {
  std::string name;
  std::string mode;
  std::string log;

  void note(std::string_view what) const {
    std::ofstream(log, std::ios::app) << name << ' ' << what << std::endl;
  }
};

// Makes a request whose arguments are given as JSON. With no `hook`, it goes to the next provider.
rehome_outcome request_with(Call& call, const char* hook, std::string_view json) {
  const rehome::sdk::OwnedValue args(call.raw()->host);
  call.raw()->host->from_json(args.get(), json.data(), json.size());
  rehome_request request{sizeof request, hook, args.get()};
  return hook != nullptr ? call.invoke(request) : call.next(request);
}

[[maybe_unused]] rehome_outcome meddle(Call& call) {
  const Meddler& self = call.state<Meddler>();
  const std::string_view outcome_so_far = call.args()["outcome"].as_string();
  self.note(call.raw()->hook + std::string(outcome_so_far.empty() ? "" : " ") + std::string(outcome_so_far));
  if (self.mode == "ok") return REHOME_OK;
  if (self.mode == "absent") return call.refuse(REHOME_FAIL, REHOME_CODE_NOT_FOUND, "it objects");
  if (self.mode == "wait") return call.refuse(REHOME_WAIT, REHOME_CODE_OTHER, "it objects");
  if (self.mode == "redirect") return request_with(call, nullptr, R"({"key": "records/x.json"})");
  if (self.mode == "invoke") {
    rehome_request request{sizeof request, call.raw()->hook, call.raw()->args, call.raw()->result};
    return call.invoke(request);
  }
  if (self.mode == "drop")
    return request_with(call, nullptr, R"({"store": "", "key": "k", "condition": "always"})");
  const rehome_outcome outcome = call.next();
  if (self.mode == "again") return call.next();
  if (self.mode == "forge") call.result().set_map();
  if (self.mode == "veto") return call.refuse(REHOME_FAIL, REHOME_CODE_CONFLICT, "it objects");
  return self.mode == "pass" ? outcome : REHOME_OK;
}

[[maybe_unused]] rehome_outcome serve(Call& call) {
  const Meddler& self = call.state<Meddler>();
  self.note("begins");
  if (self.mode == "wait") return call.refuse(REHOME_WAIT, REHOME_CODE_OTHER, "its port is taken");
  if (request_with(call, "store.remove", R"({"key": "records/x.json"})") == REHOME_OK)
    self.note("removed a record");
  while (call.time_left_ms() > 0) {
    request_with(call, "registry.rows", "{}");
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  self.note("ends");
  return REHOME_OK;
}

rehome::sdk::Plugin describe() {
  rehome::sdk::Plugin plugin("meddler", "1");
  plugin.reentrant().on_start([](Call& call) {
    const rehome::sdk::View config = call.args()["config"];
    call.keep(std::make_shared<Meddler>(Meddler{std::string(call.args()["name"].as_string()),
                                                std::string(config["mode"].as_string()),
                                                std::string(config["log"].as_string())}));
    return REHOME_OK;
  });
#if defined(WRAPS)
  plugin.wraps().provide("*", meddle);
#elif defined(NEEDS)
  plugin.provide("sealer", meddle, {"sealer"}).provide("store.put", meddle, {"log_event"});
#elif defined(USES)
  plugin.provide("after_stop", meddle, {}, {"source"});
#elif defined(SERVICE)
  plugin.service(serve);
#else
  plugin.provide("*", meddle);
#endif
  return plugin;
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
