#include <cstdlib>

#include "core/config/setting.h"
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {
namespace {

Refusable<Exit> export_with(Shell& shell, Task& task, const Words& words) {
  ExportRequest request{.staged = words.has("--staged"), .ltx = words.has("--ltx")};
  request.host = TRY(words.host());
  if (words["DIR"].empty()) return refuse(RefusalCode::invalid_request, "name the folder to export to");
  request.dir = config::from_here(words["DIR"]);
  if (!words["--env-file"].empty()) request.env_file = config::from_here(words["--env-file"]);
  Result<std::optional<Record>> read = read_record(task, request.host);
  if (failed_with(read, Code::corrupt))
    Shell::say(text("warning: {}", std::exchange(read, std::nullopt).error()));
  request.record = TRY(std::move(read));

  const Result<Exported> done = task.call(hooks::export_copy, request);
  if (failed_with(done, Code::conflict))
    return refuse(RefusalCode::already_exists, "{}", done.error().reason);
  if (failed_with(done, Code::not_found) && done.error().outcome == Outcome::fail)
    return refuse(RefusalCode::no_copy, "{}", done.error().reason);
  const Exported exported = TRY(locally(done));
  for (const Note& note : exported.warnings) Shell::say(text("warning: {}: {}", note.path, note.reason));
  return shell.print(encode(exported),
                     text("wrote {} to {}, from the {} copy{}", format_bytes(exported.bytes), exported.dir,
                          exported.copy, exported.at ? text(" of {}", *exported.at) : ""));
}

// The box that it makes up in `scratch` joins no fleet, and writes nothing to the store.
Refusable<Exit> export_without_box(Shell& shell, const Words& words, const Path& scratch) {
  const std::string& store = words["--store"];
  const auto quoted = [](const std::string& value) { return to_json(Value::string(value)); };
  TRY(locally(write_durably(
      scratch / "rehome.yaml",
      text("box: export\ndata_dir: data\nkey_file: {}\nstore: {}\n",
           quoted(config::from_here(words["--key"])),
           quoted(store.find(':') == std::string::npos ? config::from_here(store).native() : store)))));
  auto loaded = load_config(scratch / "rehome.yaml", Installation::find());
  if (!loaded) {
    const std::string& problem = loaded.error().front();
    const size_t own = problem.find(": store: ");
    return refuse(RefusalCode::invalid_request, "{}",
                  own == std::string::npos ? problem : "--" + problem.substr(own + 2));
  }
  Wiring wiring(std::move(*loaded));
  Task task(wiring);
  return export_with(shell, task, words);
}

Refusable<Exit> export_files(Shell& shell, const Words& words) {
  if (!words.has("--store") && !words.has("--key")) return export_with(shell, *TRY(shell.task()), words);
  if (words["--store"].empty() || words["--key"].empty())
    return refuse(RefusalCode::invalid_request, "give both --store and --key, or neither");
  std::error_code unset;
  std::string scratch = std::filesystem::temp_directory_path(unset) / "rehome-XXXXXX";
  if (::mkdtemp(scratch.data()) == nullptr) TRY(locally(Status(os_error(errno, "cannot create", scratch))));
  Refusable<Exit> status = export_without_box(shell, words, scratch);
  static_cast<void>(remove_durably(scratch));
  return status;
}

}  // namespace

void add_export_command(const Menu& top) {
  top.command("export", "Write a standby or staged copy out as plain files", export_files)
      .argument("HOST", "The instance")
      .argument("DIR", "A new folder")
      .flag("--ltx", "Write each database as a snapshot that `litestream restore` reads")
      .flag("--staged", "Take the staged copy, even if there is a standby copy")
      .option("--env-file", "FILE", "Write the instance's env file here")
      .option("--store", "URL", "With --key, in place of a config")
      .option("--key", "FILE", "The deployment's key")
      .example("shop.example.com ./shop");
}

}  // namespace rehome
