// The checks that need no copy and no stop. A dry run has the agents of both boxes call these hooks, and the
// bundled roles run the same checks before every stop. They change nothing about the instance.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

// What the target's check needs to know about the source.
struct SourceFacts {
  static constexpr int64_t format = 1;
  Survey survey;
  Path dir;
  std::string build;               // As the app's `version` command names it.
  std::vector<std::string> items;  // The names of the items from YAML.
  // Keyed hashes of the variables that the app's `env` decides.
  std::map<std::string, Digest> environment;
  // The names that the two configs need not agree on: those of `box_env`, and those that the instance sets.
  std::vector<std::string> exempt_variables;
  Variables variables;  // The instance's own variables whose values mention `dir`.
  REHOME_FIELDS(survey, dir, build, items, environment, exempt_variables, variables)
};

struct CheckRequest {
  Record record;  // In a dry run, its `move` is the one that would be started.
  Instance instance;
  DiskId disk;
  std::optional<SourceFacts> source;  // For the target, unless the source could not gather them.
  REHOME_FIELDS(record, instance, disk, source)
};

struct CheckAnswer {
  std::vector<Item> unmet;         // The checks that did not pass. Each `detail` is the reason.
  std::vector<std::string> notes;  // Sentences for the plan, which block nothing.
  // The source's.
  std::vector<LeftBehind> left;
  std::optional<SourceFacts> source;
  REHOME_FIELDS(unmet, notes, left, source)
};

namespace hooks {

inline constexpr Hook<CheckRequest, CheckAnswer> source_check{
    "source.check", trait::bulk,
    "For a dry run: measures the instance, and names what would keep it from leaving this box."};
inline constexpr Hook<CheckRequest, CheckAnswer> landing_check{
    "landing.check", trait::bulk,
    "For a dry run: names what would keep the instance from landing or starting on this box."};

}  // namespace hooks
}  // namespace rehome
