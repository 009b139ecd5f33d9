#include "core/wiring/plugin.h"

#include <dlfcn.h>

#include "core/wiring/host_api.h"
#include "core/wiring/wiring.h"
#include "sdk/model/catalogue.h"

namespace rehome {
namespace {

// The sizes that the structs had in ABI 1.0. Fields added later may be absent.
constexpr size_t least_plugin_size = offsetof(rehome_plugin, stop) + sizeof(rehome_plugin::stop);
constexpr size_t least_hook_size = offsetof(rehome_hook, can_use) + sizeof(const char* const*);

constexpr HookInfo starting{"start", 0, ""};
constexpr Duration start_timeout = 30s;

Status check_hook(const rehome_plugin& plugin, const rehome_hook& hook) {
  if (hook.size < least_hook_size || hook.name == nullptr || hook.handle == nullptr) {
    return failure(Code::invalid, "one of its hooks lacks a size, a name or a handler");
  }
  const CataloguedHook* known = find_hook(hook.name);
  const bool must_overlap = known != nullptr && (known->is(trait::role) || known->group() == "store");
  if (must_overlap && (plugin.flags & REHOME_REENTRANT) == 0) {
    return failure(Code::invalid, "it provides {}, so it must declare REHOME_REENTRANT", hook.name);
  }
  return {};
}

Status check_description(const rehome_plugin* plugin) {
  if (plugin == nullptr) return failure(Code::invalid, "its rehome_plugin_entry returned NULL");
  if (plugin->abi_major != REHOME_ABI_MAJOR) {
    return failure(Code::invalid, "it was built for ABI version {}, and this rehome has {}.{}; rebuild it",
                   plugin->abi_major, REHOME_ABI_MAJOR, REHOME_ABI_MINOR);
  }
  if (plugin->abi_minor > REHOME_ABI_MINOR) {
    return failure(Code::invalid, "it needs ABI version {}.{}, and this rehome has {}.{}; upgrade rehome",
                   plugin->abi_major, plugin->abi_minor, REHOME_ABI_MAJOR, REHOME_ABI_MINOR);
  }
  if (plugin->size < least_plugin_size || plugin->name == nullptr || plugin->hooks == nullptr) {
    return failure(Code::invalid, "its description lacks a size, a name or a list of hooks");
  }
  for (const rehome_hook* const* hook = plugin->hooks; *hook != nullptr; ++hook)
    TRY(check_hook(*plugin, **hook));
  return {};
}

// The handle is never closed: a library's threads and thread-local destructors may outlive any use of it.
Result<const rehome_plugin*> load(const Path& library) {
  if (!TRY(is_present(library))) return failure(Code::not_found, "there is no such file");
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr)
    return failure(Code::invalid, "it is not a shared library that loads here ({})", ::dlerror());
  auto* entry = reinterpret_cast<decltype(&rehome_plugin_entry)>(::dlsym(handle, "rehome_plugin_entry"));
  if (entry == nullptr) return failure(Code::invalid, "it does not export the symbol rehome_plugin_entry");
  const rehome_plugin* description = entry();
  TRY(check_description(description));
  return description;
}

}  // namespace

Plugin::Plugin(Wiring& wiring, std::string name, const PluginEntry& entry)
    : wiring_(wiring), name_(std::move(name)), entry_(entry) {}

Plugin::~Plugin() {
  if (description_ != nullptr && description_->stop != nullptr) description_->stop(state_);
}

const Status& Plugin::readiness() {
  std::call_once(started_, [this] { readiness_ = start(); });
  return readiness_;
}

bool Plugin::can_serve_as(const PluginEntry& entry) {
  return description_ != nullptr && entry.library == entry_.library && entry.config == entry_.config &&
         digest_ == sha256(read_file(entry.library).value_or(""));
}

Failure Plugin::unusable(std::string_view what, std::string cause) const {
  return caused_by(failure(Code::unavailable, "plugin {} ({}) {}", name_, entry_.library, what),
                   std::move(cause));
}

Status Plugin::start() {
  const Result<const rehome_plugin*> loaded = load(entry_.library);
  if (!loaded) return unusable("cannot be loaded", loaded.error().str());
  if ((*loaded)->start != nullptr) {
    Task task(Task(wiring_), starting, start_timeout);
    const Result<Value> started =
        call_across(task, starting.name, encode(Setup{name_, entry_.config, wiring_.config().box}), {},
                    [&](const rehome_call* call) { return (*loaded)->start(call, &state_); });
    if (!started) return unusable("failed to start", started.error().str());
  }
  description_ = *loaded;
  digest_ = sha256(read_file(entry_.library).value_or(""));
  return {};
}

const rehome_hook* Plugin::provided(std::string_view hook) {
  if (!readiness()) return nullptr;
  for (const rehome_hook* const* each = description_->hooks; *each != nullptr; ++each) {
    if ((*each)->name == hook) return *each;
  }
  return nullptr;
}

Result<Value> Plugin::call(Task& task, const Value& args, const Streams& streams) {
  TRY(readiness());
  const rehome_hook* hook = provided(task.hook()->name);
  if (hook == nullptr)
    return failure(Code::unavailable, "plugin {} does not provide {}", name_, task.hook()->name);
  std::unique_lock turn(one_at_a_time_, std::defer_lock);
  if ((description_->flags & REHOME_REENTRANT) == 0) turn.lock();
  return call_across(task, hook->name, args, streams,
                     [&](const rehome_call* call) { return hook->handle(state_, call); });
}

}  // namespace rehome
