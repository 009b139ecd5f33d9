#include "plugins/lib/role/findings.h"

#include <algorithm>

namespace rehome {
namespace {

// The text goes into the record, and an instance may have thousands of databases.
constexpr size_t longest_text = 2000;
constexpr std::string_view overflow = "; the agent's log has more";

void append(std::string& findings, const Path& database, const std::string& reason) {
  const std::string clause = text("{}: {}", database, reason);
  if (findings.ends_with(overflow) ||
      text("; {}; ", findings).find(text("; {}; ", clause)) != std::string::npos)
    return;
  if (findings.size() > longest_text) {
    findings += overflow;
  } else {
    findings += findings.empty() ? clause : "; " + clause;
  }
}

}  // namespace

Item check_item(Context& context, const HostName& host, const char* id,
                const std::function<Result<std::string>()>& check) {
  const int stubs_before = context.stubbed_answers();
  const Result<std::string> detail = check();
  if (detail)
    return {id, context.stubbed_answers() > stubs_before ? ItemStatus::stubbed : ItemStatus::ok, *detail};
  if (detail.error().code != Code::cancelled)
    context.log(Level::warning, text("{}: {}: {}", host, id, detail.error()));
  return {id, detail.error().outcome == Outcome::fail ? ItemStatus::failed : ItemStatus::waiting,
          detail.error().reason};
}

const Item* first_unmet(const std::vector<Item>& items) {
  for (const ItemStatus status : {ItemStatus::failed, ItemStatus::waiting}) {
    for (const Item& item : items) {
      if (item.status == status) return &item;
    }
  }
  return nullptr;
}

bool explain_unmet(Findings& findings, Phase busy) {
  const Item* unmet = first_unmet(findings.items);
  if (unmet == nullptr) return false;
  findings.phase = unmet->status == ItemStatus::failed ? Phase::failed : busy;
  findings.reason = text("{}: {}", unmet->id, unmet->detail);
  return true;
}

bool explain_stop(const StopEvidence& evidence, const BoxName& box, RoleAnswer& answer) {
  const Status stopped = require_stop(evidence);
  const std::string reason = stopped ? "" : stopped.error().reason;
  answer.alerts.push_back({.rule = "stray-process",
                           .subject = text("on box {}, {}", box, reason),
                           .ended = evidence.strays.empty() && evidence.open_files.empty()});
  if (!stopped) answer.findings.value().reason = reason;
  return stopped.has_value();
}

std::string with_findings(std::string earlier, const Verified& found) {
  for (const Damage& damage : found.damage) append(earlier, damage.path, damage.reason);
  for (const Note& note : found.warnings) append(earlier, note.path, note.reason);
  return earlier;
}

bool explains(const Damage& before, const Damage& now) {
  const auto was_there = [&](const std::string& kind) { return std::ranges::count(before.kinds, kind) > 0; };
  return !before.is_complete || std::ranges::all_of(now.kinds, was_there);
}

}  // namespace rehome
