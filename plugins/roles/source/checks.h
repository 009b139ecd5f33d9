// The source's checks that need no copy and no stop. A dry run and a move run the same ones.
#pragma once

#include "plugins/lib/role/checks.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::source {

class SourceChecks {
 public:
  SourceChecks(Call& call, const Record& record, const Instance& instance)
      : call_(call), record_(record), move_(record.move.value()), instance_(instance) {}

  // Of the directory, and of the files that the app uses.
  std::vector<Check> of_data();
  // Of all else that a seal needs. They come after `of_data`, and complete the facts.
  std::vector<Check> of_launch();
  // What would stand in the way of the stop's proof, the app's own processes aside.
  Result<StopEvidence> obstacles() const;

  // Nothing unless the survey and the description of the launch have both succeeded.
  std::optional<SourceFacts> facts() const;
  const Survey& survey() const { return facts_.survey; }
  const std::vector<LeftBehind>& left() const { return left_; }
  // The databases that the app on the target must use.
  const std::vector<UsedDatabase>& used_databases() const { return used_databases_; }

 private:
  Status check_rollback_can_land() const;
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

// The hook source.check.
Result<CheckAnswer> check(Call& call, const CheckRequest& request);

}  // namespace rehome::source
