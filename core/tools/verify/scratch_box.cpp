#include "core/tools/verify/scratch_box.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "sdk/internal/box/disk.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::verify {
namespace {

// No resolver answers for a name under .invalid.
constexpr const char* sample_host = "verify.invalid";
constexpr const char* sample_name = "verify";

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Returns a valid value for a required string field, which is a time, a digest or a name.
std::string required_string(std::string_view field) {
  if (field.ends_with("_at") || is_among(field, {"at", "time", "due", "now"})) return Time::now().str();
  if (is_among(field, {"digest", "files", "timers"})) return sha256("").str();
  return sample_name;
}

// Builds a sample of `schema`. A field gets its value from `chosen` if it is there, and otherwise a minimal
// one.
Value sample_of(const Value& schema, const std::string& field, bool required,
                const std::map<std::string, Value>& chosen) {
  const std::string& type = schema["type"].as_string();
  if (const Value* either = schema.find("anyOf")) {
    const Value& present = either->items().front();
    const bool is_wanted = present.find("properties") != nullptr && is_among(field, {"move", "seal"});
    return is_wanted ? sample_of(present, field, true, chosen) : Value();
  }
  // One field name may stand for a string in one struct and for a struct in another.
  if (const auto found = chosen.find(field);
      found != chosen.end() && (found->second.kind() == Value::Kind::map) == (type == "object")) {
    return found->second;
  }
  if (const Value* choices = schema.find("enum")) return choices->items().front();
  if (type == "string") return Value::string(required ? required_string(field) : "");
  if (type == "integer") return Value::integer(0);
  if (type == "boolean") return Value::boolean(false);
  if (type == "array") {
    Value list = Value::list();
    // A valid seal has at least one round.
    if (field == "rounds") list.append(sample_of(schema["items"], "round", true, chosen));
    return list;
  }
  Value map = Value::map();
  const std::vector<Value>& needed = schema["required"].items();
  for (const std::string& key : schema["properties"].keys()) {
    const bool is_needed = std::count(needed.begin(), needed.end(), Value::string(key)) > 0;
    map.add(key, sample_of(schema["properties"][key], key, is_needed, chosen));
  }
  return map;
}

}  // namespace

Result<ScratchBox> ScratchBox::make(const Path& scratch, const Subject& subject) {
  const Path file = scratch / "rehome.yaml";
  TRY(write_durably(scratch / "key.txt", Key::generate().file_text()));
  TRY(write_durably(file, text("box: '{}'\nregion: '{}'\ndata_dir: data\nkey_file: key.txt\nstore: ./store\n"
                               "log_level: error\n",
                               subject.box, subject.region)));
  auto config = load_config(file, Installation::find());
  if (!config) return failure(Code::invalid, "{}", join(config.error(), "; "));
  ScratchBox box;
  box.config_ = std::move(*config);
  const App app{.name = TRY(AppName::parse(sample_name)), .command = {"sleep", "3600"}, .stop_timeout = 1s};
  box.config_.apps[sample_name] = app;
  box.instance_ = Disk(box.config_.box.data_dir).locate(TRY(HostName::parse(sample_host)), app);
  TRY(box.reserve_port());
  TRY(write_durably(box.instance_.dir / "sample.txt", "sample\n"));
  return box;
}

Status ScratchBox::reserve_port() {
  port_holder_ = Fd(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* general = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::bind(port_holder_.get(), general, size) != 0 ||
      ::getsockname(port_holder_.get(), general, &size) != 0)
    return os_error(errno, "cannot reserve", "a loopback port");
  instance_.port = ntohs(address.sin_port);
  return {};
}

ScratchBox::Fields ScratchBox::fields_for(const CataloguedHook& hook) const {
  const std::string_view name = hook.name;
  const Path scratch = config_.file.parent_path();
  const bool is_target = is_among(hook.group(), {"landing", "rollback"});
  const std::string here = config_.box.name.str();
  Fields fields{{"instance", encode(instance_)},
                {"selection", encode(Selection())},
                {"port", encode(instance_.port)},
                {"every", encode(Duration(1h))},
                {"firing", Value::boolean(true)}};
  const auto set = [&](std::initializer_list<const char*> keys, const std::string& value) {
    for (const char* key : keys) fields[key] = Value::string(value);
  };
  set({"host"}, sample_host);
  set({"operation", "hold", "rule", "point", "item", "key"}, sample_name);
  set({"box", "holder", "source", "target"}, here);
  if (hook.is(trait::role) || is_target) set({is_target ? "source" : "target"}, "elsewhere");
  set({"state"}, is_target ? "landing" : "stopping");
  if (name == "sealer") {
    set({"state"}, "sealing");
    set({"sealer"}, here);
  }
  set({"subject"}, "Test page from rehome plugin verify");
  set({"body"}, "Somebody is checking this pager. Nothing needs doing.");
  set({"path", "post"}, "/");
  set({"dir"}, instance_.dir);
  for (const char* key : {"file", "staging", "state_dir"}) set({key}, scratch / key);
  if (name.ends_with(".send")) set({"prefix"}, "lanes/verify/");
  if (name == "store.wait") set({"key"}, "absent");
  if (name == "registry.reschedule_timer") set({"from", "to"}, Time::now().str());
  if (name == "registry.hand_over_hold") set({"from", "to"}, sample_name);
  if (name == "archive.copy") {
    set({"from"}, instance_.dir);
    set({"to"}, scratch / ("copy-" + random_hex(4)));
  }
  return fields;
}

Value ScratchBox::arguments(const CataloguedHook& hook, bool blocking) const {
  Fields fields = fields_for(hook);
  if (blocking) fields["timeout"] = fields["patience"] = encode(Duration(1h));
  return sample_of(hook.args_schema(), "", true, fields);
}

}  // namespace rehome::verify
