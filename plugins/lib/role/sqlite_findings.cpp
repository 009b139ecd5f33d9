#include "plugins/lib/role/sqlite_findings.h"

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
