// Instances' settings: kept in the store, and rendered to a config file on each box that needs them.
#include "plugins/data/settings/stored.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::settings {
namespace {

struct Acknowledgement {
  static constexpr int64_t format = 1;
  MoveId move;
  Digest digest;  // Keyed, so that nobody who reads the store can try out guesses at the values.
  REHOME_FIELDS(move, digest)
};

Result<Settings> read(Call& call, const SettingsRequest& request) {
  const Key key = TRY(Key::load(call.box().key_file));
  Variables variables = TRY(read_variables(call, key, request));
  return Settings{std::move(variables)};
}

Status change(Call& call, const ChangeSettingsRequest& request) {
  const Key key = TRY(Key::load(call.box().key_file));
  return change_variables(call, key, request);
}

Result<bool> holds_exactly(const Path& file, const struct stat& status, const std::string& content) {
  if (!S_ISREG(status.st_mode) || static_cast<size_t>(status.st_size) != content.size()) return false;
  return TRY(read_file(file)) == content;
}

Status make_file_equal(Call& call, const RenderRequest& request, const std::string& content) {
  if (const std::optional<struct stat> present = TRY(inspect(request.file))) {
    if (TRY(holds_exactly(request.file, *present, content))) return {};
    if (!request.replace) {
      return failure(Code::conflict, "{} differs from the settings of {}", request.file, request.host);
    }
  }
  TRY(make_directories(request.file.parent_path(), passable_directory));
  TRY(write_durably(request.file, content, private_file));
  return call.fault_point("settings.rendered");
}

Status acknowledge(Call& call, const HostName& host, const Acknowledgement& wanted) {
  const auto decide =
      [&](const std::optional<Acknowledgement>& present) -> Result<std::optional<Acknowledgement>> {
    if (present && present->move == wanted.move && present->digest == wanted.digest) return std::nullopt;
    return wanted;
  };
  return swap_object<Acknowledgement>(call, keys::settings_ack(host, call.box().name), decide);
}

// Unsetting the last variable leaves an object too. So with none, the file may be the last copy.
Status check_not_lost(Call& call, const RenderRequest& request) {
  const std::optional<struct stat> rendered = TRY(inspect(request.file));
  const ObjectAddress address = keys::settings(request.host);
  if (!rendered || rendered->st_size == 0 || TRY(get_bytes(call, address))) return {};
  return failure(Code::corrupt, "the store has lost {}; restore it, or set the variables of {} again",
                 address.key, request.file);
}

Status render(Call& call, const RenderRequest& request) {
  if (!request.file.is_absolute()) return failure(Code::invalid, "a config file needs an absolute path");
  const Key key = TRY(Key::load(call.box().key_file));
  const Variables variables = TRY(read_variables(call, key, {request.host, request.incarnation}));
  const std::string content = variables.empty() ? "" : render_env_file(variables);
  if (content.empty() && request.replace) TRY(check_not_lost(call, request));
  TRY(make_file_equal(call, request, content));
  if (!request.move) return {};
  // With the host and the move in it, equal digests do not give away that settings are equal.
  const Digest digest =
      key.keyed_hash("settings-ack", text("{}\n{}\n{}", request.host, *request.move, content));
  return acknowledge(call, request.host, {*request.move, digest});
}

sdk::Plugin describe() {
  Provider provider("settings");
  provider.provide(hooks::settings_read, read, {hooks::store_get});
  provider.provide(hooks::settings_change, change, {hooks::store_get, hooks::store_put});
  provider.provide(hooks::settings_render, render, {hooks::store_get, hooks::store_put});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::settings

REHOME_EXPORT_PLUGIN(rehome::settings::describe)
