// The simulator's command line. docs/guarantees.md says what it does and does not simulate.
#include <charconv>
#include <cstdio>
#include <span>
#include <thread>

#include "tests/sim/runner.h"
#include "tests/sim/stories.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

constexpr const char* usage = R"(usage: ./dev sim [sleeping] COMMAND

  seeds FIRST COUNT [SECONDS]   tell the stories of these seeds, or as many as fit the time, and count what they reach
  seed SEED                     tell one, with all that happens
  sweep [STEP [SCRIPT]]         strike each script with each kind of disk fault at every moment, or every STEPth
  script SCRIPT FAULT MOMENT    tell one of those, with all that happens

With `sleeping`, the stories are about an app that sleeps behind an edge, and may be evicted.
SCRIPT is live, offline, staged, abort, clean_rollback, dirty_rollback or mounted.
With `sleeping`, it is sleep, evict, evict_mounted, move_asleep, abort_asleep or hand_over.
FAULT is power_loss, kill_then_power_loss, full_disk, io_error or io_error_then_power_loss.
Each violation is printed as the command that replays it. The status is 1 if there is any.
)";

constexpr std::array disk_faults{Fault::power_loss, Fault::kill_then_power_loss, Fault::full_disk,
                                 Fault::io_error, Fault::io_error_then_power_loss};

// The agents' logs become part of the trace.
void take_over_log() {
  const auto write = [](void* /*cookie*/, const char* bytes, size_t size) {
    const std::string_view line(bytes, size);
    tell("{}", trim(line.substr(line.find(' ') + 1)));
    return static_cast<ssize_t>(size);
  };
  stderr = ::fopencookie(nullptr, "w", {.write = write});
}

std::optional<int64_t> number_from(std::string_view written) {
  int64_t number = -1;
  const bool is_whole = std::from_chars(written.begin(), written.end(), number).ptr == written.end();
  return is_whole && number >= 0 ? std::optional(number) : std::nullopt;
}

Theme theme_on_stage() { return world().has_edges ? Theme::sleeping : Theme::moving; }

// Returns the words that replay a story.
std::string on_this_stage(const std::string& command) {
  return world().has_edges ? "sleeping " + command : command;
}

std::optional<Script> script_named(std::string_view name) {
  const std::optional<Script> script = enum_named<Script>(name);
  return script && theme_of(*script) == theme_on_stage() ? script : std::nullopt;
}

Runner runner_for_all_cores() {
  const char* jobs = std::getenv("REHOME_JOBS");
  const int64_t count =
      number_from(jobs != nullptr ? jobs : "").value_or(std::thread::hardware_concurrency());
  return Runner(static_cast<size_t>(std::max<int64_t>(count, 1)));
}

int conclude(const Runner& runner) {
  fmt::print("{} stories, {} with a violation\n", runner.stories(), runner.failures());
  return runner.failures() == 0 ? 0 : 1;
}

int replay(uint64_t seed, const std::function<void()>& story) {
  world().is_traced = true;
  tell_story(seed, story);
  const std::string& verdict = world().judge.verdict();
  fmt::print("{} steps; fingerprint {}\n{}\n", scheduler().steps(), world().judge.fingerprint().str(),
             verdict.empty() ? "every promise held" : "VIOLATION: " + verdict);
  return verdict.empty() ? 0 : 1;
}

int run_seeds(Stage& stage, int64_t first, int64_t count, Duration time) {
  Runner runner = runner_for_all_cores();
  const Deadline deadline(time);
  for (int64_t seed = first; seed - first < count && !deadline.passed(); ++seed)
    runner.add(on_this_stage(text("seed {}", seed)), static_cast<uint64_t>(seed),
               [&] { tell_random_story(stage); });
  runner.finish();
  std::map<std::string, int64_t> tally = runner.tally();
  for (const Rule& rule : transition_table()) tally.emplace("transition: " + name_of_rule(rule), 0);
  for (const auto& [name, times] : tally) fmt::print("{:10} {}\n", times, name);
  return conclude(runner);
}

void sweep_script(Stage& stage, Runner& runner, Script script, Fault fault, int64_t step) {
  const std::string name = on_this_stage(text("script {} {}", script, fault));
  runner.add(name + " 0", 0, [&] { world().tally[name] = tell_scripted_story(stage, script, fault, 0); });
  runner.finish();
  const int64_t moments = runner.tally().contains(name) ? runner.tally().at(name) : 0;
  int64_t struck = 0;
  for (int64_t moment = 1; moment <= moments; moment += step, ++struck)
    runner.add(text("{} {}", name, moment), 0, [&] { tell_scripted_story(stage, script, fault, moment); });
  runner.finish();
  fmt::print("{}: {} at {} of {} moments\n", name_of(script), name_of(fault), struck, moments);
  std::fflush(stdout);
}

int sweep(Stage& stage, int64_t step, std::optional<Script> only = {}) {
  Runner runner = runner_for_all_cores();
  for (const Fault fault : disk_faults) {
    for (int number = 0; number <= static_cast<int>(Script::hand_over); ++number) {
      const auto script = static_cast<Script>(number);
      if (only ? only == script : theme_of(script) == theme_on_stage())
        sweep_script(stage, runner, script, fault, step);
    }
  }
  return conclude(runner);
}

// Nothing for a command line that makes no sense.
std::optional<int> carry_out(Stage& stage, const std::vector<std::string_view>& words) {
  const auto number = [&](size_t at) { return at < words.size() ? number_from(words[at]) : std::nullopt; };
  const std::string_view command = words.empty() ? "" : words.front();
  if (command == "seeds" && number(1) && number(2) && words.size() == (number(3) ? 4 : 3))
    return run_seeds(stage, *number(1), *number(2),
                     number(3) && *number(3) < Task::no_deadline / 1s ? *number(3) * 1s : Task::no_deadline);
  if (command == "seed" && number(1) && words.size() == 2)
    return replay(static_cast<uint64_t>(*number(1)), [&] { tell_random_story(stage); });
  if (command == "sweep" && words.size() == (number(1) > 0 ? 2 : 1))
    return sweep(stage, number(1).value_or(1));
  if (command == "sweep" && words.size() == 3 && number(1) > 0 && script_named(words[2]))
    return sweep(stage, *number(1), script_named(words[2]));
  if (command != "script" || words.size() != 4 || !number(3)) return std::nullopt;
  const std::optional<Script> script = script_named(words[1]);
  const std::optional<Fault> fault = enum_named<Fault>(words[2]);
  if (!script || std::ranges::count(disk_faults, fault) == 0) return std::nullopt;
  return replay(0, [&] {
    if (const int64_t moments = tell_scripted_story(stage, *script, *fault, *number(3)); moments < *number(3))
      world().judge.violation("nothing was struck, as the script has only {} such moments", moments);
  });
}

int run_simulator(std::vector<std::string_view> words) {
  if (words == std::vector<std::string_view>{"help"}) return std::fputs(usage, stdout) < 0 ? 1 : 0;
  FILE* const errors = stderr;
  take_over_log();
  const bool is_sleeping = !words.empty() && words.front() == "sleeping";
  if (is_sleeping) words.erase(words.begin());
  Stage stage(is_sleeping ? Theme::sleeping : Theme::moving);
  if (const std::string& verdict = world().judge.verdict(); !verdict.empty()) {
    fmt::print("before any story, {}\n", verdict);
    return 1;
  }
  const std::optional<int> status = carry_out(stage, words);
  if (!status) std::fputs(usage, errors);
  std::fflush(stdout);
  // The agents still run, so nothing that they use may be destroyed.
  std::_Exit(status.value_or(2));
}

}  // namespace
}  // namespace rehome::sim

int main(int count, char** arguments) {
  return rehome::sim::run_simulator({arguments + 1, arguments + count});
}
