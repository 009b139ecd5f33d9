// An item of the manifest. It has each move carry and verify the file `dir`/HOST, such as the host's
// certificate, which lies outside the instance's directory.
#include "rehome/typed.hpp"

namespace {

using namespace rehome;

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "dir": {"type": "string", "default": "carried", "description": "Absolute, or relative to data_dir."}
  }
})";

Result<std::shared_ptr<void>> start(const Setup& setup) {
  return std::make_shared<Path>(setup.box.data_dir / setup.config["dir"].as_string());
}

Path file_of(const Call& call, const ItemCall& item) { return call.state<Path>() / item.moment.host.str(); }

// Runs on both boxes, and changes nothing. The item is ok once the target gives what the source gave. An
// absent file counts as an empty one.
Result<ItemData> seal(Call& call, const ItemCall& item) {
  const std::optional<std::string> bytes = TRY(read_if_present(file_of(call, item), item_data_limit));
  return ItemData{bytes.value_or("")};
}

// Runs on the target if its data differs. The data must be durable on ok, and the call may be repeated.
Status land(Call& call, const ItemCall& item) {
  TRY(make_directories(call.state<Path>()));
  const FileLock one_writer = TRY(FileLock::take(call.state<Path>() / ".lock"));
  return write_durably(file_of(call, item), item.data);
}

sdk::Plugin describe() {
  Provider provider("my-landing-item", "0.1.0");
  provider.config_schema(schema);
  provider.keep(start);
  provider.provide(hooks::item_seal, seal);
  provider.provide(hooks::item_land, land);
  return provider.plugin();
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
