#include <poll.h>
#include <sys/wait.h>

#include <thread>

#include "plugins/lib/runtime/process_tree.h"
#include "sdk/internal/store/document.h"
#include "tests/plugins/runtimes/runtime-process/fixture.h"

namespace rehome::testing {
namespace {

// Starts a daemon that has no parent, session or environment left to show which app it belongs to.
constexpr const char* start_daemon = "(env -i setsid /bin/sh -c 'echo $$ > daemon; exec /bin/sleep 300' &)";

int64_t parent_of(int64_t pid) { return must(find_process(pid)).value().parent; }

// Runs `work` in a process that leads a group of its own.
pid_t fork_agent(const std::function<void()>& work) {
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  ::setsid();
  work();
  ::_exit(0);
}

int ending_signal_of(pid_t pid) {
  int status = 0;
  ::waitpid(pid, &status, 0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

TEST_F(Runtime, StartsOnceAndStopsAndLeavesTheAgentNoChild) {
  const int64_t pid = start();
  EXPECT_EQ(must(find_process(pid)).value().name, "sleep");
  EXPECT_EQ(start(), pid);
  EXPECT_EQ(status().pid, pid);
  const int64_t supervisor = parent_of(pid);
  stop();
  EXPECT_FALSE(runs(pid));
  EXPECT_FALSE(runs(supervisor));
  EXPECT_FALSE(status().running);
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
  EXPECT_NE(start(), pid);
}

TEST_F(Runtime, AnAppOutlivesTheAgentsWholeGroupAndHoldsNoneOfItsDescriptors) {
  for (const int signal : {SIGKILL, SIGINT}) {
    Pipe output = must(Pipe::make());
    const pid_t agent = fork_agent([&] {
      ::dup2(output.writer.get(), STDOUT_FILENO);
      ::fcntl(output.writer.get(), F_SETFD, 0);
      ::signal(SIGINT, SIG_DFL);
      if (ask(hooks::runtime_start)) ::kill(0, signal);
    });
    output.writer = Fd();
    ASSERT_EQ(ending_signal_of(agent), signal);
    pollfd closed{output.reader.get(), POLLIN};
    EXPECT_EQ(::poll(&closed, 1, 0), 1);
    const RunState found = status();
    ASSERT_TRUE(found.running);
    EXPECT_EQ(start(), found.pid);
    stop();
    EXPECT_FALSE(runs(found.pid));
  }
}

TEST_F(Runtime, ACrashAtAFaultPointOfStartLeavesNothingRunning) {
  instance.app.command = shell("echo $$ >> starts; exec sleep 300");
  for (const char* point : {"runtime-process.forked", "runtime-process.recorded"}) {
    TestBox crashing(text("hooks: {{fault: {{exec: [sh, -c, '! grep -q {} || kill -KILL $PPID']}}}}", point));
    const pid_t agent =
        fork_agent([&] { std::ignore = crashing.context().call(hooks::runtime_start, {instance}); });
    ASSERT_EQ(ending_signal_of(agent), SIGKILL) << point;
    EXPECT_TRUE(eventually([&] { return evidence().survivors.empty(); }));
  }
  const int64_t pid = start();
  EXPECT_EQ(awaited("starts"), std::to_string(pid));
}

TEST_F(Runtime, ACrashAtAnyMomentOfStartLeavesNoAppThatStopDoesNotEnd) {
  instance.app.command = shell("echo $$ >> starts; exec sleep 300");
  start();
  awaited("starts");
  stop();
  for (auto moment = 0us; moment < 20ms; moment += 500us) {
    const pid_t agent = fork_agent([&] { std::ignore = ask(hooks::runtime_start); });
    std::this_thread::sleep_for(moment);
    ::kill(agent, SIGKILL);
    ending_signal_of(agent);
    stop();
  }
  const std::string starts = awaited("starts");
  for (const std::string_view pid : split(starts, '\n')) EXPECT_FALSE(runs(std::stoll(std::string(pid))));
}

TEST_F(Runtime, StopEndsADaemonThatLeftTheProcessGroup) {
  start(text("{}; exec sleep 300", start_daemon));
  const int64_t daemon = awaited_pid("daemon");
  EXPECT_THAT(pids_of(evidence().survivors), ::testing::Contains(daemon));
  stop();
  EXPECT_FALSE(runs(daemon));
  EXPECT_THAT(evidence().survivors, IsEmpty());
}

TEST_F(Runtime, WhenTheMainProcessExitsTheRestIsEndedAndNothingRestarts) {
  const int64_t pid =
      start(text("{}; until [ -e quit ]; do sleep 0.01; done; echo bye >&2; exit 7", start_daemon));
  const int64_t daemon = awaited_pid("daemon");
  const int64_t supervisor = parent_of(pid);
  must(write_durably(instance.dir / "quit", ""));
  ASSERT_TRUE(eventually([&] { return !runs(supervisor); }));
  EXPECT_FALSE(runs(daemon));
  EXPECT_FALSE(status().running);
  EXPECT_THAT(log(), ::testing::ContainsRegex("bye\n.*exited with status 7"));
}

TEST_F(Runtime, OrphansOfAKilledSupervisorAreTakenOverAndStopped) {
  const int64_t pid = start(text("{}; exec sleep 300", start_daemon));
  const int64_t daemon = awaited_pid("daemon");
  kill_and_await(parent_of(pid));
  EXPECT_EQ(start(), pid);
  EXPECT_THAT(pids_of(evidence().survivors), ::testing::IsSupersetOf({pid, daemon}));
  stop();
  EXPECT_FALSE(runs(pid));
  EXPECT_FALSE(runs(daemon));
}

TEST_F(Runtime, NoNewCopyStartsBesideAnOrphan) {
  const int64_t pid = start(text("{}; exec sleep 300", start_daemon));
  const int64_t daemon = awaited_pid("daemon");
  kill_and_await(parent_of(pid));
  kill_and_await(pid);
  ASSERT_TRUE(runs(daemon));
  start("exec sleep 300");
  EXPECT_FALSE(runs(daemon));
}

TEST_F(Runtime, StopLetsTheAppAndItsHelpersFinishShuttingDown) {
  start(
      "trap 'sh -c \"sleep 0.2; echo saved > state\"; exit' TERM; echo > ready; while :; do sleep 0.01; "
      "done");
  awaited("ready");
  stop();
  EXPECT_EQ(must(read_file(instance.dir / "state")), "saved\n");
}

TEST_F(Runtime, StopKillsWhatOutlastsTheTimeoutWithOrWithoutASupervisor) {
  for (const bool supervised : {true, false}) {
    instance.app.stop_timeout = 1h;
    const int64_t pid = start("trap '' TERM; sleep 300 & echo $! > child-$$; wait");
    const int64_t child = awaited_pid(text("child-{}", pid));
    if (!supervised) kill_and_await(parent_of(pid));
    instance.app.stop_timeout = 100ms;
    const Deadline grace(instance.app.stop_timeout - 2ms);
    stop();
    EXPECT_TRUE(grace.passed());
    EXPECT_FALSE(runs(pid));
    EXPECT_FALSE(runs(child));
  }
}

TEST_F(Runtime, StopWakesSuspendedProcessesToEndThem) {
  const int64_t pid = start();
  for (const int64_t each : {pid, parent_of(pid)}) ::kill(static_cast<pid_t>(each), SIGSTOP);
  stop();
  EXPECT_THAT(log(), HasSubstr(text("ended by signal {}", SIGTERM)));
}

TEST_F(Runtime, ARecycledPidOrAnEarlierBootsIsNeverSignalled) {
  const Child other = bystander({"sleep", "300"});
  const ProcessId id = must(find_process(other.pid())).value().id;
  const ProcessId earlier{id.pid, id.started - 1};
  for (const runtime::Tree& tree : {runtime::Tree{must(boot_id()), earlier, earlier, INT64_MAX},
                                    runtime::Tree{"another boot", id, id, INT64_MAX}}) {
    must(save_document(instance.run_dir / "process.json", tree));
    EXPECT_FALSE(status().running);
    EXPECT_THAT(evidence().survivors, IsEmpty());
    stop();
    EXPECT_TRUE(runs(id.pid));
  }
}

TEST_F(Runtime, AnUnreadableProcessFileIsReportedAndNotGuessedAt) {
  const Path file = instance.run_dir / "process.json";
  must(write_durably(file, R"({"format": 99})"));
  EXPECT_THAT(error_in(ask(hooks::runtime_start)).reason, HasSubstr(file.native()));
  EXPECT_EQ(error_in(ask(hooks::runtime_stop_evidence)).code, Code::corrupt);
  must(remove_durably(file));
}

TEST_F(Runtime, AFenceForbidsStartsForEveryAgentUntilItIsLifted) {
  const int64_t pid = start();
  fence(true);
  fence(true);
  EXPECT_TRUE(status().fenced);
  EXPECT_TRUE(runs(pid));
  stop();
  TestBox next_agent;
  EXPECT_EQ(error_in(next_agent.context().call(hooks::runtime_start, {instance})).code, Code::forbidden);
  fence(false);
  EXPECT_FALSE(status().fenced);
  EXPECT_TRUE(runs(start()));
}

TEST_F(Runtime, ConcurrentStartsMakeOneCopyAndNoneSlipsPastAFence) {
  instance.app.command = shell("echo $$ >> starts; exec sleep 300");
  const auto start_until_fenced = [&] {
    while (ask(hooks::runtime_start)) std::this_thread::sleep_for(2ms);
  };
  std::vector<std::jthread> starters(4);
  for (std::jthread& starter : starters) starter = std::jthread(start_until_fenced);
  const int64_t pid = awaited_pid("starts");
  fence(true);
  stop();
  starters.clear();
  EXPECT_FALSE(status().running);
  EXPECT_EQ(awaited("starts"), std::to_string(pid));
}

TEST_F(Runtime, AnUnknownAppWithNoDirectoryCanBeFencedAndProvenStopped) {
  instance.app.command.clear();
  must(remove_durably(instance.dir));
  EXPECT_FALSE(status().running);
  stop();
  fence(false);
  EXPECT_THAT(evidence().strays, IsEmpty());
  EXPECT_FALSE(must(is_present(instance.run_dir.parent_path())));

  EXPECT_THAT(error_in(ask(hooks::runtime_start)).reason, HasSubstr("no command for the app shop"));
  fence(true);
  EXPECT_TRUE(status().fenced);
  EXPECT_EQ(must(inspect(instance.run_dir))->st_mode & ALLPERMS, private_directory);
  EXPECT_EQ(must(inspect(instance.run_dir.parent_path()))->st_mode & ALLPERMS, passable_directory);
}

TEST_F(Runtime, AStartThatCannotWorkSaysWhyAndLeavesNothingRunning) {
  const auto expect_refusal = [&](const char* why) {
    const Error error = error_in(ask(hooks::runtime_start));
    EXPECT_EQ(error.outcome, Outcome::fail);
    EXPECT_THAT(error.reason, HasSubstr(why));
    EXPECT_THAT(evidence().survivors, IsEmpty());
  };
  instance.app.command = {"./absent"};
  expect_refusal("cannot find ./absent");
  instance.app.command = {"/etc/passwd"};
  expect_refusal("cannot execute /etc/passwd");
  instance.app.user = "rehome-no-such-user";
  expect_refusal("no user rehome-no-such-user");
  instance.app.user = ::geteuid() == 0 ? "nobody" : "root";
  ::chmod(instance.dir.parent_path().c_str(), private_directory);
  expect_refusal(::geteuid() == 0 ? "nobody cannot enter" : "run rehome as root");
}

TEST_F(Runtime, TheAppRunsAsItsUser) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can switch users";
  instance.app.user = "nobody";
  const User user = must(find_user("nobody"));
  ASSERT_EQ(::chown(instance.dir.c_str(), user.uid, user.gid), 0);
  start("echo reopened > /dev/stdout; echo $(id -u) $(id -G) $USER $LOGNAME $HOME > who; exec sleep 300");
  EXPECT_EQ(awaited("who"), text("{} {} nobody nobody {}", user.uid, user.gid, user.home));
  stop();
  EXPECT_THAT(log(), HasSubstr("reopened\n"));
}

TEST_F(Runtime, TheAppHasASaneUmaskAndSignalState) {
  const mode_t before = ::umask(077);
  const int64_t pid = start();
  ::umask(before);
  const std::string shown = must(read_file(text("/proc/{}/status", pid)));
  EXPECT_THAT(shown, HasSubstr("Umask:\t0022\n"));
  EXPECT_THAT(shown, HasSubstr("SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"));
}

TEST_F(Runtime, TheLogIsBoundedAndKeepsTheNewestOutput) {
  start("head -c 30000000 /dev/zero; echo newest; echo > ready; exec sleep 300");
  awaited("ready");
  stop();
  EXPECT_NE(log().find("newest\n"), std::string::npos);
  std::vector<std::string> names = must(list_directory(instance.run_dir));
  // That is saved 200 ms after the start, which may be before or after this.
  std::erase_if(names, [](const std::string& name) { return name.find("usage.json") != std::string::npos; });
  EXPECT_THAT(names, ElementsAre("app.log", "app.log.1", "process.json", "runtime.lock"));
  for (const char* name : {"app.log", "app.log.1"})
    EXPECT_LE(must(inspect(instance.run_dir / name))->st_size, 8 << 20);
}

}  // namespace
}  // namespace rehome::testing
