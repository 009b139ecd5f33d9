// A `store.put` for one writer, into the directory `root`. A key that begins with `loses` times out
// unwritten.
#include <array>
#include <fstream>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;

struct Settings {
  std::string root;
  std::string loses;
};

rehome_outcome put(Call& call) {
  const Settings& settings = call.state<Settings>();
  const std::string key(call.args()["key"].as_string());
  if (key.rfind(settings.loses, 0) == 0)
    return call.refuse(REHOME_UNKNOWN, REHOME_CODE_UNAVAILABLE, "the store timed out");
  std::ofstream file(settings.root + "/" + key);
  const rehome_reader& input = *call.raw()->input;
  std::array<char, 4096> buffer{};
  for (int64_t count = 0; (count = input.read(input.self, buffer.data(), buffer.size())) > 0;)
    file.write(buffer.data(), count);
  call.result().add("version").set_string("any");
  return file.flush() ? REHOME_OK : REHOME_WAIT;
}

rehome::sdk::Plugin describe() {
  return rehome::sdk::Plugin("lossy-store", "1")
      .reentrant()
      .on_start([](Call& call) {
        const rehome::sdk::View config = call.args()["config"];
        call.keep(std::make_shared<Settings>(
            Settings{std::string(config["root"].as_string()), std::string(config["loses"].as_string())}));
        return REHOME_OK;
      })
      .provide("store.put", put);
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
