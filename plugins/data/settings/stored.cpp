#include "plugins/data/settings/stored.h"

#include "sdk/internal/store/envelopes.h"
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

}  // namespace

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

}  // namespace rehome::settings
