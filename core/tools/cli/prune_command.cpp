#include "core/tools/cli/commands.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {
namespace {

// To the largest unit that it has.
std::string rough(Duration age) {
  for (const Duration unit : std::initializer_list<Duration>{24h, 1h, 1min}) {
    if (age >= unit) return format_duration(age / unit * unit);
  }
  return text("{}s", age / 1s);
}

Refusable<Exit> prune(Shell& shell, const Words& words) {
  PruneRequest request{.remove = words.has("--yes")};
  request.older_than = TRY(words.duration("--older-than", 0ms));
  if (request.remove && !request.older_than)
    return refuse(RefusalCode::invalid_request,
                  "--yes deletes only with --older-than, such as --older-than 30d");
  if (words.has("HOST")) request.only = TRY(words.host());
  if (words.has("--discard")) request.discard = TRY(words.as<HostName>("--discard"));
  Task& task = *TRY(shell.task());
  for (const auto& [name, app] : shell.config().apps) request.apps.push_back(app);
  const Result<Leftovers> asked = task.call(hooks::prune, request);
  const Leftovers found = failed_with(asked, Code::unavailable) ? TRY(asked) : TRY(locally(asked));

  std::map<LeftoverFate, int64_t> bytes;
  std::vector<std::vector<std::string>> rows{{"HOST", "KIND", "AGE", "SIZE", "FATE", "PLACE", ""}};
  for (const Leftover& each : found.items) {
    bytes[each.fate] += each.bytes;
    rows.push_back({each.host.str(), std::string(name_of(each.kind)), each.age_ms ? rough(*each.age_ms) : "?",
                    format_bytes(each.bytes),
                    each.fate == LeftoverFate::recent ? "" : std::string(name_of(each.fate)), each.place,
                    each.reason});
  }
  std::string summary = "Nothing was deleted; --older-than DURATION --yes does that.";
  if (request.older_than)
    summary = text("{} is due; --yes deletes it.", format_bytes(bytes[LeftoverFate::due]));
  if (request.remove) summary = text("Deleted {}.", format_bytes(bytes[LeftoverFate::removed]));
  const Exit printed =
      shell.print(encode(found), found.items.empty() ? "Nothing is parked or left." : table(rows) + summary);
  return bytes.contains(LeftoverFate::failed) ? Exit::error : printed;
}

}  // namespace

void add_prune_command(const Menu& top) {
  top.command("prune", "List what is parked on this box or left in its stores, and delete it if told to",
              prune)
      .optional_argument("HOST", "Only this instance's")
      .option("--older-than", "DURATION", "What is at least this old is due, such as 30d")
      .option("--discard", "HOST",
              "This instance's data is due even if it is open, has changed, or exists nowhere else")
      .flag("--yes", "Delete what is due")
      .example("--older-than 30d");
}

}  // namespace rehome
