// Takes the place of a role or of the archive, and only says so. As an item's halves, it keeps the item's
// data in the `file` of its config.
#include <fstream>
#include <sstream>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;

rehome_outcome say_so(Call& call) {
  return call.refuse(REHOME_WAIT, REHOME_CODE_OTHER, std::string("the stand-in serves ") + call.raw()->hook);
}

rehome_outcome seal(Call& call) {
  std::ostringstream data;
  data << std::ifstream(call.state<std::string>()).rdbuf();
  call.result().add("data").set_string(data.str());
  return REHOME_OK;
}

rehome_outcome land(Call& call) {
  return std::ofstream(call.state<std::string>()) << call.args()["data"].as_string() << std::flush
             ? REHOME_OK
             : REHOME_WAIT;
}

rehome::sdk::Plugin describe() {
  rehome::sdk::Plugin plugin("stand-in", "1");
  plugin.reentrant().provide("item.seal", seal).provide("item.land", land).on_start([](Call& call) {
    call.keep(std::make_shared<std::string>(call.args()["config"]["file"].as_string()));
    return REHOME_OK;
  });
  for (const char* hook : {"sealer", "landing", "rollback", "archive.send"}) plugin.provide(hook, say_so);
  return plugin;
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
