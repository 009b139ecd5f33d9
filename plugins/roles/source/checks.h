// The source's checks that need neither a copy of the data nor a stopped app. A dry run and a move run the
// same ones. They also gather the facts that the target's checks need.
#pragma once

#include "plugins/lib/role/checks.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::source {

// The checks store their results in this object, so it must outlive them, and they must run in order on one
// thread. The record must have a move.
class SourceChecks {
 public:
  SourceChecks(Call& call, const Record& record, const Instance& instance)
      : call_(call), record_(record), move_(record.move.value()), instance_(instance) {}

  // Returns the checks of the directory, and of the files that the app uses.
  std::vector<Check> of_data();
  // Returns the checks of everything else that a seal needs. Run them after those of `of_data`.
  std::vector<Check> of_launch();
  // Returns what would prevent the proof of a stop, apart from the app's own processes.
  Result<StopEvidence> obstacles() const;

  // Returns nothing unless both the survey and the description of the launch have succeeded.
  std::optional<SourceFacts> facts() const;
  // These three are set by the checks of `of_data`.
  const Survey& survey() const { return facts_.survey; }
  const std::vector<LeftBehind>& left() const { return left_; }
  // The databases that the app must be seen to use on the target.
  const std::vector<UsedDatabase>& used_databases() const { return used_databases_; }

 private:
  Status check_rollback_can_land() const;
  Status check_cron_timers();
  Status survey_directory();
  Status check_outside_use();
  Status describe_launch();
  Status describe_variables();
  Status check_settings() const;
  Status check_item_seals() const;

  Call& call_;
  const Record& record_;
  const Move& move_;
  const Instance& instance_;
  SourceFacts facts_;
  bool is_surveyed_ = false;
  bool is_described_ = false;
  std::vector<LeftBehind> left_;
  std::vector<UsedDatabase> used_databases_;
};

// Provides the hook source.check, for a dry run.
Result<CheckAnswer> check(Call& call, const CheckRequest& request);

}  // namespace rehome::source
