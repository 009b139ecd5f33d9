// The settings plugin keeps each instance's variables in the store, as a document inside an encrypted and
// authenticated envelope. It renders them to a config file on each box that needs them.
// sdk/cpp/hooks/settings.h has the hooks' contracts.
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/env/env_file.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::settings {
namespace {

constexpr std::string_view purpose = "settings";

// Linux starts no program that has a longer variable, and may allow as little as 2 MiB for them all.
constexpr size_t largest_variable = (size_t{128} << 10U) - 2;
constexpr size_t largest_total = size_t{512} << 10U;

struct StoredSettings {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  Variables variables;
  REHOME_FIELDS(host, incarnation, variables)
};

// Fails with Code::corrupt if the envelope is forged, damaged or another host's. Such an object is therefore
// never overwritten.
Result<Variables> variables_in(std::string_view envelope, const Key& key, const SettingsRequest& instance) {
  const std::string name = keys::settings(instance.host).key;
  StoredSettings stored = TRY(open_document<StoredSettings>(key, purpose, envelope, name));
  if (stored.host != instance.host) return unreadable(name, text("it belongs to {}", stored.host));
  if (stored.incarnation != instance.incarnation) return Variables();
  return std::move(stored.variables);
}

// A bad name is not quoted, since it may be a value in the wrong place.
Status check_name(const std::string& name) {
  if (is_variable_name(name)) return {};
  return failure(Code::invalid,
                 "a setting's name has only letters, digits and '_', and begins with no digit");
}

Status check_change(const ChangeSettingsRequest& change) {
  for (const std::string& name : change.unset) TRY(check_name(name));
  for (const auto& [name, value] : change.set) {
    TRY(check_name(name));
    if (value.find('\0') != std::string::npos) {
      return failure(Code::invalid, "the value of {} has a NUL byte, which no variable can hold", name);
    }
    if (name.size() + value.size() > largest_variable) {
      return failure(Code::invalid, "{} is longer than a variable can be (128 KiB); keep it in a file",
                     name.substr(0, 80));
    }
  }
  return {};
}

Status check_total(const HostName& host, const Variables& variables) {
  size_t total = 0;
  for (const auto& [name, value] : variables) total += name.size() + value.size() + 2;
  if (total <= largest_total) return {};
  return failure(Code::invalid, "the settings of {} would be larger than {}; keep large values in files",
                 host, format_bytes(largest_total));
}

Result<Variables> read_variables(Context& context, const Key& key, const SettingsRequest& instance) {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, keys::settings(instance.host)));
  if (!stored) return Variables();
  return variables_in(stored->bytes, key, instance);
}

Status change_variables(Context& context, const Key& key, const ChangeSettingsRequest& change) {
  TRY(check_change(change));
  const auto decide = [&](const std::optional<std::string>& envelope) -> Result<std::optional<std::string>> {
    Variables present;
    if (envelope) present = TRY(variables_in(*envelope, key, {change.host, change.incarnation}));
    StoredSettings next{change.host, change.incarnation, present};
    for (const std::string& name : change.unset) next.variables.erase(name);
    for (const auto& [name, value] : change.set) next.variables[name] = value;
    if (next.variables == present) return std::nullopt;
    TRY(check_total(change.host, next.variables));
    return close_document(key, purpose, next);
  };
  return swap_bytes(context, keys::settings(change.host), decide);
}

// A box stores this to show which settings it rendered for a move.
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

// Even unsetting the last variable leaves an object in the store. So if there is none, the rendered file may
// be the last copy of the settings, and must not be emptied.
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
  // The digest covers the host and the move, so that it does not reveal that two sets of settings are equal.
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
