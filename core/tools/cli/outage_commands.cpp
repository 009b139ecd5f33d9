#include <algorithm>

#include "core/tools/cli/commands.h"
#include "core/tools/operations/store_loss.h"

namespace rehome {
namespace {

struct ForcedStart {
  HostName host;
  bool running = true;
  REHOME_FIELDS(host, running)
};

Refusable<Exit> start_by_force(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  TRY(force_start(*TRY(shell.task()), host, words.has("--yes")));
  return shell.print(encode(ForcedStart{host}),
                     text("{} is started on box {}", host, shell.config().box.name));
}

Refusable<Exit> rebuild(Shell& shell, const Words& words) {
  std::vector<HostName> claimed;
  for (const std::string& word : words.all("--claim")) {
    const Result<HostName> host = HostName::parse(word);
    if (!host) return refuse(RefusalCode::invalid_request, "--claim: {}", host.error().reason);
    claimed.push_back(*host);
  }
  const std::vector<RebuiltRecord> lines =
      TRY(rebuild_records(*TRY(shell.task()), claimed, words.has("--yes")));
  std::vector<std::vector<std::string>> rows{{"HOST", "GENERATION", "RECORD", ""}};
  for (const RebuiltRecord& line : lines)
    rows.push_back(
        {line.host.str(), text("{}", line.generation), std::string(name_of(line.result)), line.reason});
  if (std::ranges::count(lines, RebuildResult::doubtful, &RebuiltRecord::result) > 0)
    Shell::say(
        "Compare each doubtful instance on all boxes, and give --claim HOST where its newest copy is.");
  if (!words.has("--yes")) Shell::say("Nothing was written. If the old store is gone for good, add --yes.");
  return shell.print(encode(lines), table(rows));
}

}  // namespace

void add_outage_commands(const Menu& instance) {
  instance.command("force-start", "Start it on this box while the store is out of reach", start_by_force)
      .argument("HOST", "The instance's host name")
      .flag("--yes", "Vouch that no other box runs it")
      .example("shop.example.com --yes");
  instance
      .command("rebuild-records", "Write this box's instances into a new store, after the old one is lost",
               rebuild)
      .list("--claim", "HOST", "Vouch that this box has the newest copy of a doubtful instance")
      .flag("--yes", "Write the records, and create the store if need be")
      .example("--yes");
}

}  // namespace rehome
