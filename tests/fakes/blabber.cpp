// Succeeds, and quotes the `token` of its config: as a landing item's detail, and as an item's data.
#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;

rehome::sdk::Plugin describe() {
  const auto quote_in = [](const char* field) {
    return [field](Call& call) {
      call.result().add(field).set_string("the token is " + call.state<std::string>());
      return REHOME_OK;
    };
  };
  return rehome::sdk::Plugin("blabber", "1")
      .on_start([](Call& call) {
        call.keep(std::make_shared<std::string>(call.args()["config"]["token"].as_string()));
        return REHOME_OK;
      })
      .provide("landing.env-pin", quote_in("detail"))
      .provide("item.seal", quote_in("data"));
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
