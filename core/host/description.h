// The rules that a plugin's library must meet before rehome uses it, and the description that it gives of
// itself. The loader and `rehome plugin verify` both apply these rules, so a new rule belongs here.
#pragma once

#include "core/config/config.h"
#include "rehome/plugin.h"
#include "sdk/cpp/base/codec.h"

namespace rehome {

// The sizes of plugin.h's structs in ABI 1.0. No host or plugin passes a smaller one. Any field that was
// added later may be absent.
namespace least_size {
constexpr size_t plugin = offsetof(rehome_plugin, stop) + sizeof(void*);
constexpr size_t hook = offsetof(rehome_hook, can_use) + sizeof(void*);
constexpr size_t host = offsetof(rehome_host, invoke) + sizeof(void*);
constexpr size_t call = offsetof(rehome_call, output) + sizeof(void*);
constexpr size_t request = offsetof(rehome_request, stubbed) + sizeof(int32_t);
constexpr size_t reader = offsetof(rehome_reader, read) + sizeof(void*);
constexpr size_t writer = offsetof(rehome_writer, write) + sizeof(void*);
}  // namespace least_size

// A rule that a library breaks, worded for each of its two readers.
struct PluginDefect {
  std::string refusal;  // For an operator, when the loader refuses the library.
  std::string advice;   // For the plugin's author, in `rehome plugin verify` and `rehome plugin list`.
};
template <class T = void>
using OrDefect = tl::expected<T, PluginDefect>;

// Turns a defect into the error with which the loader refuses the library.
template <class T>
Result<T> for_operator(const OrDefect<T>& checked, Code code = Code::invalid) {
  return checked.map_error([&](const PluginDefect& found) {
    return Error{Outcome::fail, code, found.refusal};
  });
}

// Fails if the entry pins a digest and `digest` is not that one. Such a library must not be loaded.
OrDefect<> check_pin(const PluginEntry& entry, const std::optional<Digest>& digest);

// Loads a shared library into this process, which runs its static constructors, and returns its entry point.
// The library is never unloaded, because its threads and thread-local destructors may outlive any use of it.
using PluginEntryPoint = decltype(&rehome_plugin_entry);
OrDefect<PluginEntryPoint> load_entry_point(const Path& library);

// Checks the ABI version and the size of what an entry point returned, which may be null. After a success its
// fields may be read, and `hooks` is not null.
OrDefect<> check_plugin_struct(const rehome_plugin* plugin);
// Checks one of the hooks of a plugin that passed check_plugin_struct. After a success the hook's fields may
// be read, and it has a name and a handler. A name that the catalogue lacks passes: a later release may have
// it.
OrDefect<> check_hook_struct(const rehome_plugin& plugin, const rehome_hook& hook);
// Returns true if a request that a plugin passed to `invoke` has the required size and names a hook.
bool is_complete_request(const rehome_request* request);

// One hook that a plugin provides, with the hooks that its handler calls.
struct OfferedHook {
  std::string name;
  std::vector<std::string> needs;    // These must be wired, or the roles that reach this hook are not armed.
  std::vector<std::string> can_use;  // These are called only if they are wired.
  REHOME_FIELDS(name, needs, can_use)
};

// A copy of a plugin's rehome_plugin struct as plain data, which a helper process can send to its host.
struct Description {
  std::string name;
  std::string version;
  std::optional<std::string> schema;  // The JSON Schema of its config.
  std::vector<OfferedHook> hooks;
  bool wraps = false;        // It declares REHOME_WRAPS.
  bool has_service = false;  // It has a background service.
  REHOME_FIELDS(name, version, schema, hooks, wraps, has_service)
};

// The name under which a plugin provides any hook that it extends.
constexpr const char* any_hook = "*";

// Returns the plugin's background service, or null if it has none or was built before there were any.
decltype(rehome_plugin::serve) service_of(const rehome_plugin& plugin);

// Copies a hook that passed check_hook_struct.
OfferedHook describe_hook(const rehome_hook& hook);
// Checks the plugin and all of its hooks, and copies them. Fails with Code::invalid at the first defect.
Result<Description> describe(const rehome_plugin* plugin);

// Returns why the plugin cannot run in a helper process, or nothing if it can.
std::optional<std::string> why_not_isolatable(const Description& plugin);
// Returns true if the plugin provides a hook with trait::seam, such as `fault`. Such a hook acts on the
// process that calls it, so the plugin is not isolated by default.
bool provides_a_seam(const Description& plugin);

}  // namespace rehome
