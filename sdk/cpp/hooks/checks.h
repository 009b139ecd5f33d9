// The hooks of a dry run, which find what would block a move without copying data or stopping the app. The
// agents of both boxes call them, and the bundled roles run the same checks before every stop. docs/moves.md
// lists the checks.
//
// They change nothing about the instance, and may run while the app serves and while the agent does other
// work on it. A check that does not pass is listed in an ok answer.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

// What the target's check needs to know about the source. It is stored encrypted on its way there.
struct SourceFacts {
  static constexpr int64_t format = 1;
  Survey survey;
  Path dir;                        // The instance's directory on the source.
  std::string build;               // As the app's `version` command names it.
  std::vector<std::string> items;  // The names of the app's items from YAML.
  // By name, the keyed hashes of the variables that the app's `env` determines.
  std::map<std::string, Digest> environment;
  // The variables on which the two boxes' configs need not agree: those in `box_env`, and those that the
  // instance sets itself.
  std::vector<std::string> exempt_variables;
  Variables variables;                       // The instance's own variables whose values mention `dir`.
  std::map<std::string, std::string> parts;  // See RuntimeWarnings::parts.
  std::vector<std::string> time_zones;       // Those of the instance's cron timers.
  REHOME_FIELDS(survey, dir, build, items, environment, exempt_variables, variables, parts, time_zones)
};

struct CheckRequest {
  Record record;                      // In a dry run, its `move` is the one that would be started.
  Instance instance;                  // As it is, or would be, on the box that checks.
  DiskId disk;                        // That box's disk id.
  std::optional<SourceFacts> source;  // Given to the target, unless the source could not gather its facts.
  REHOME_FIELDS(record, instance, disk, source)
};

struct CheckAnswer {
  std::vector<Item> unmet;            // The checks that did not pass, each with the reason in `detail`.
  std::vector<std::string> notes;     // Sentences to show in the plan. They block nothing.
  std::vector<LeftBehind> left;       // From the source: the paths that would stay behind.
  std::optional<SourceFacts> source;  // From the source: its facts, for the target's check.
  REHOME_FIELDS(unmet, notes, left, source)
};

namespace hooks {

inline constexpr Hook<CheckRequest, CheckAnswer> source_check{
    "source.check", trait::bulk,
    "For a dry run: measures the instance, and lists what would keep it from leaving this box."};

inline constexpr Hook<CheckRequest, CheckAnswer> landing_check{
    "landing.check", trait::bulk,
    "For a dry run: lists what would keep the instance from landing or starting on this box."};

}  // namespace hooks
}  // namespace rehome
