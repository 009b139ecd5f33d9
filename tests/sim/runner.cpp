#include "tests/sim/runner.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "sdk/cpp/base/codec.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

constexpr int stories_between_counts = 2000;

struct Ending {
  std::string verdict;
  std::map<std::string, int64_t> tally;
  REHOME_FIELDS(verdict, tally)
};

[[noreturn]] void tell_apart(uint64_t seed, const std::function<void()>& story, const File& findings) {
  // A thread that never waits stops the simulated time as well.
  constexpr rlimit seconds_of_work{120, 121};
  ::setrlimit(RLIMIT_CPU, &seconds_of_work);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  tell_story(seed, story);
  ::_exit(findings.write_at(0, to_json(encode(Ending{world().judge.verdict(), world().tally}))) ? 0 : 1);
}

Ending ending_of(int status, const File& findings) {
  if (WIFSIGNALED(status)) return {text("the program dies: {}", ::strsignal(WTERMSIG(status)))};
  return read_file(text("/proc/self/fd/{}", findings.fd()))
      .and_then(parse_json)
      .and_then(decode<Ending>)
      .value_or(Ending{"the program ends with no verdict"});
}

}  // namespace

void tell_story(uint64_t seed, const std::function<void()>& story) {
  dice() = Dice(seed);
  Stage::play(story);
}

void Runner::add(const std::string& name, uint64_t seed, const std::function<void()>& story) {
  while (running_.size() >= jobs_) collect_one();
  File findings(Fd(::memfd_create("findings", MFD_CLOEXEC)), "findings");
  const pid_t pid = ::fork();
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot fork");
  if (pid == 0) tell_apart(seed, story, findings);
  running_.emplace(pid, Job{name, std::move(findings)});
}

void Runner::collect_one() {
  int status = 0;
  const auto ended = running_.extract(::wait(&status));
  if (!ended) return;
  const Ending ending = ending_of(status, ended.mapped().findings);
  for (const auto& [name, times] : ending.tally) tally_[name] += times;
  if (!ending.verdict.empty()) {
    ++failures_;
    fmt::print("./dev sim {}  # {}\n", ended.mapped().name, ending.verdict);
  }
  if (++stories_ % stories_between_counts == 0) fmt::print("{} stories so far\n", stories_);
  std::fflush(stdout);
}

void Runner::finish() {
  while (!running_.empty()) collect_one();
}

}  // namespace rehome::sim
