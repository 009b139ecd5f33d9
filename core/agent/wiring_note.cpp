#include "core/agent/wiring_note.h"

#include <unistd.h>

#include "core/config/config.h"
#include "core/host/outline.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {
namespace {

constexpr std::string_view note_name = "wiring";

struct NotedPlugin {
  Path library;
  std::optional<Digest> sha256;  // Nothing if it did not start.
  REHOME_FIELDS(library, sha256)
};

struct NotedWiring {
  Time from;
  std::string version;
  std::map<std::string, std::string> hooks;  // Those that are not off.
  std::map<std::string, NotedPlugin> plugins;
  REHOME_FIELDS(from, version, hooks, plugins)
};

struct WiringNote {
  static constexpr int64_t format = 1;
  MoveId move;
  std::vector<NotedWiring> wirings;
  REHOME_FIELDS(move, wirings)
};

NotedWiring note_of(const Wiring& wiring) {
  NotedWiring noted{.version = release_version()};
  for (const auto& [hook, wired] : wiring_of_all(wiring)) noted.hooks[hook] = describe(wired);
  for (const auto& [name, entry] : wiring.config().plugins) {
    if (!is_spare_store_plugin(wiring.config(), name))
      noted.plugins[name] = {entry.library, wiring.plugin(name).digest()};
  }
  return noted;
}

}  // namespace

Status note_wiring(Task& task, const Disk& disk, const HostName& host, const MoveId& move) {
  const Path file = disk.journal(host, move.str(), note_name);
  WiringNote note = TRY(load_document<WiringNote>(file)).value_or(WiringNote{move});
  NotedWiring noted = note_of(task.wiring());
  if (!note.wirings.empty()) {
    noted.from = note.wirings.back().from;
    if (encode(noted) == encode(note.wirings.back())) return {};
  }
  noted.from = task.now();
  note.wirings.push_back(std::move(noted));
  TRY(save_document(file, note));
  return task.fault_point("core.journal.wiring");
}

bool has_wiring_note(const Disk& disk, const HostName& host, const MoveId& move) {
  return is_present(disk.journal(host, move.str(), note_name)).value_or(false);
}

Status retire_wiring_notes(const Disk& disk, const HostName& host, std::string_view current) {
  const Path folder = disk.journals() / host.str();
  for (const std::string& name : TRY(list_directory(folder))) {
    // An interrupted write left this file. Roles write here only within the caller's turn, but a standby copy
    // may be writing now.
    if (name.starts_with('.') && name.ends_with(".tmp") &&
        name.find(hooks::standby_send.name) == std::string::npos)
      TRY(remove_durably(folder / name));
    const std::string operation = name.substr(0, name.find('.'));
    if (operation == current || disk.journal(host, operation, note_name) != folder / name) continue;
    TRY(write_durably(disk.last_wirings(host), TRY(read_file(folder / name))));
    TRY(remove_durably(folder / name));
    ::rmdir(folder.c_str());
  }
  return {};
}

}  // namespace rehome
