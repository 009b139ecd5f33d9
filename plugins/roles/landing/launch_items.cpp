// The items about how the app will be launched: key-adoption, config, env and env-pin.
#include <set>

#include "plugins/lib/transfer/carry.h"
#include "plugins/roles/landing/items.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/box_key.h"

namespace rehome::landing {
namespace {

// Makes a small file hold `wanted`, or be absent. What it held before is parked.
Status land_file(Call& call, const ItemRequest& request, const Path& file,
                 const std::optional<std::string>& wanted) {
  const Result<std::optional<std::string>> present = read_if_present(file);
  if (present && *present == wanted) return {};
  TRY(parking_for(call, request).park(file));
  if (!wanted) return {};
  TRY(write_durably(file, *wanted));
  return call.fault_point("landing.file");
}

Status claim(Call& call, const ItemRequest& request, const Path& file) {
  Journal<Footprint> journal =
      TRY(open_footprint(call, request.record.host, request.record.move.value().id.str()));
  return TRY(note_own(*journal, file)) && journal.exists() ? journal.save("claimed") : Status();
}

Result<bool> has_sealed_env_file(const Key& key, const ItemRequest& request) {
  return hash_env_file(key, TRY(read_env_files(request.instance))) == request.seal.value().env_file;
}

std::set<std::string> differing_names(const std::map<std::string, Digest>& one,
                                      const std::map<std::string, Digest>& other) {
  std::set<std::string> names;
  for (const auto& [name, hash] : one) {
    if (!other.contains(name) || other.at(name) != hash) names.insert(name);
  }
  for (const auto& [name, hash] : other) {
    if (!one.contains(name)) names.insert(name);
  }
  return names;
}

}  // namespace

Status land_env_file(Call& call, const ItemRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  const Instance& instance = request.instance;
  if (!has_sealed_env_file(key, request).value_or(false)) {
    const Carry carry = TRY(get_carry(call, key, *request.seal));
    TRY(land_file(call, request, instance.env_format_file, carry.env_format));
    TRY(land_file(call, request, instance.env_file, carry.env_file));
    if (!TRY(has_sealed_env_file(key, request)))
      return failure(Code::corrupt, "the carried env file does not have the sealed digest");
  }
  if (TRY(is_present(instance.env_format_file))) TRY(claim(call, request, instance.env_format_file));
  return claim(call, request, instance.env_file);
}

ItemResult key_adoption(Call& call, const ItemRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  TRY(land_file(call, request, request.instance.key_file,
                TRY(get_carry(call, key, request.seal.value())).minted_key));
  TRY(claim(call, request, request.instance.key_file));
  return {};
}

ItemResult config(Call& call, const ItemRequest& request) {
  const Record& record = request.record;
  const RenderRequest render{record.host, record.incarnation, request.instance.config_file,
                             record.move.value().id, false};
  Result<Nothing> rendered = call.call(hooks::settings_render, render);
  if (failed_with(rendered, Code::conflict)) {
    TRY(parking_for(call, request).park(render.file));
    rendered = call.call(hooks::settings_render, render);
  }
  TRY(rendered);
  TRY(claim(call, request, render.file));
  return {};
}

ItemResult env(Call& call, const ItemRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  if (!TRY(has_sealed_env_file(key, request)))
    return failure(Code::conflict, "the env file is not the source's");
  const LaunchEnvironment environment = TRY(call.call(hooks::runtime_environment, {request.instance}));
  if (hash_secret(key, instance_key_in(environment)) == request.seal->instance_key) return {};
  return failure(Code::conflict,
                 "the {} in effect here is not the source's; undo the setting that changed it, or abort",
                 instance_key_variable);
}

ItemResult env_pin(Call& call, const ItemRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  const Seal& seal = request.seal.value();
  const LaunchEnvironment here = TRY(call.call(hooks::runtime_environment, {request.instance}));
  if (!call.is_wired(hooks::before_start))
    TRY(require_no_old_path(request.instance, here.variables, seal.dir));
  TRY(require_same_variables(key, seal.environment, seal.box_variables, here));
  return {};
}

Status require_same_variables(const Key& key, const std::map<std::string, Digest>& source,
                              const std::vector<std::string>& exempt, const LaunchEnvironment& here) {
  std::set<std::string> differing = differing_names(source, hash_variables(key, here.variables));
  for (const std::string& name : exempt) differing.erase(name);
  for (const std::string& name : here.box_variables) differing.erase(name);
  if (differing.empty()) return {};
  return failure(
      Code::conflict,
      "these variables differ from the source's: {}; make the app's `env` and the settings the same as "
      "there, or list them under `box_env`",
      join(differing));
}

}  // namespace rehome::landing
