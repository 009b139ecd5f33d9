// Tells many stories side by side, each in a copy of this process, so that none leaves anything to the next.
#pragma once

#include <sys/types.h>

#include "sdk/internal/os/files.h"
#include "tests/sim/stage.h"

namespace rehome::sim {

class Runner {
 public:
  explicit Runner(size_t jobs) : jobs_(jobs) {}

  // `name` is the arguments that replay it. This waits while all jobs are taken.
  void add(const std::string& name, uint64_t seed, const std::function<void()>& story);
  void finish();

  int64_t stories() const { return stories_; }
  int64_t failures() const { return failures_; }
  // How often, in all stories that have ended.
  const std::map<std::string, int64_t>& tally() const { return tally_; }

 private:
  struct Job {
    std::string name;
    File findings;
  };
  void collect_one();

  size_t jobs_;
  std::map<pid_t, Job> running_;
  int64_t stories_ = 0;
  int64_t failures_ = 0;
  std::map<std::string, int64_t> tally_;
};

// In this process.
void tell_story(uint64_t seed, const std::function<void()>& story);

}  // namespace rehome::sim
