#include "sdk/internal/os/process.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;

Command shell(const std::string& script) { return {.arguments = {"sh", "-c", script}}; }

bool has_ended(std::string_view pid) {
  const Result<std::string> stat = read_file(text("/proc/{}/stat", trim(pid)));
  return !stat || stat->find(") Z") != std::string::npos;
}

TEST(Command, GivesBothStreamsAndTheStatus) {
  const Finished finished = must(run_command(shell("echo out; echo err >&2; exit 3")));
  EXPECT_EQ(finished.output, "out\n");
  EXPECT_EQ(finished.errors, "err\n");
  EXPECT_EQ(finished.exit_status, 3);
  EXPECT_EQ(must(run_command(shell("kill -TERM $$"))).exit_status, 128 + SIGTERM);
}

TEST(Command, LargeInputPassesThroughAndNeedNotBeRead) {
  const std::string input(900'000, 'x');
  EXPECT_TRUE(must(run_command({.arguments = {"cat"}, .input = input})).output == input);
  EXPECT_EQ(must(run_command({.arguments = {"true"}, .input = input})).exit_status, 0);
}

TEST(Command, OutputPastTheLimitIsDropped) {
  const Finished finished = must(run_command({.arguments = {"seq", "100000"}, .output_limit = 4}));
  EXPECT_EQ(finished.output, "1\n2\n");
  EXPECT_EQ(finished.exit_status, 0);
}

TEST(Command, RunsInItsDirectoryWithExactlyItsEnvironmentAndItsPath) {
  const ScratchDir scratch;
  std::filesystem::create_symlink("/usr/bin/env", scratch / "show");
  const Variables variables{{"A", "$B c"}, {"PATH", scratch.path()}};
  EXPECT_EQ(must(run_command({.arguments = {"show"}, .environment = variables})).output,
            text("A=$B c\nPATH={}\n", scratch.path()));
  EXPECT_EQ(trim(must(run_command({.arguments = {"pwd"}, .directory = scratch.path()})).output),
            scratch.path());
}

TEST(Command, InheritsNoDescriptorAndNoSignalState) {
  const Fd leaky(::fcntl(STDERR_FILENO, F_DUPFD, 50));
  EXPECT_EQ(must(run_command({.arguments = {"ls", "/proc/self/fd"}})).output, "0\n1\n2\n3\n");

  const auto before = ::signal(SIGPIPE, SIG_IGN);
  const Finished finished = must(run_command({.arguments = {"cat", "/proc/self/status"}}));
  ::signal(SIGPIPE, before);
  EXPECT_THAT(finished.output, HasSubstr("SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"));
}

TEST(Command, OneThatCannotStartFailsWithTheCause) {
  const ScratchDir scratch;
  must(write_durably(scratch / "not-executable", "#!/bin/sh\n", 0644));
  must(write_durably(scratch / "no-interpreter-line", "true\n", 0755));
  const std::vector<std::pair<Command, std::string>> cases{
      {{}, "is empty"},
      {{.arguments = {"rehome-no-such-program"}}, "cannot find rehome-no-such-program"},
      {{.arguments = {scratch / "not-executable"}}, "cannot execute"},
      {{.arguments = {scratch / "no-interpreter-line"}}, "cannot execute"},
      {{.arguments = {"true"}, .directory = scratch / "absent"}, "which is absent"},
      {{.arguments = {"true"}, .environment = Variables{{"A", {"a\0b", 3}}}}, "NUL"},
  };
  for (const auto& [command, why] : cases) {
    const Error error = error_in(run_command(command));
    EXPECT_EQ(error.outcome, Outcome::fail);
    EXPECT_THAT(error.reason, HasSubstr(why));
  }
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
}

TEST(Command, TheTimeoutEndsEvenOneThatFloodsItsOutput) {
  const Error error = error_in(run_command({.arguments = {"yes"}, .timeout = 50ms}));
  EXPECT_EQ(error.outcome, Outcome::unknown);
  EXPECT_THAT(error.reason, HasSubstr("within 50ms"));
}

TEST(Command, CancellingKillsItsWholeGroup) {
  const ScratchDir scratch;
  Command command = shell("sleep 300 & echo $! > new; mv new pid; wait");
  command.directory = scratch.path();
  command.cancelled = [&] { return must(is_present(scratch / "pid")); };
  EXPECT_EQ(error_in(run_command(command)).code, Code::cancelled);
  EXPECT_TRUE(eventually([&] { return has_ended(must(read_file(scratch / "pid"))); }));
}

TEST(Command, WhatItLeavesInTheBackgroundIsNotWaitedFor) {
  const std::string pid = must(run_command(shell("sleep 300 & echo $!"))).output;
  ASSERT_FALSE(has_ended(pid));
  ::kill(std::stoi(pid), SIGKILL);
}

TEST(Command, ManyThreadsEachGetTheirOwnOutput) {
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&thread] {
      for (int round = 0; round < 10; ++round) {
        const std::string input = text("{} {}", static_cast<void*>(&thread), round);
        EXPECT_EQ(must(run_command({.arguments = {"cat"}, .input = input})).output, input);
      }
    });
  }
}

TEST(Command, RunsAsAnotherUserWithOnlyThatUsersGroups) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can switch users";
  Command command = shell("id > /dev/stdout");
  command.user = must(find_user("nobody"));
  EXPECT_EQ(must(run_command(command)).output, must(run_command({.arguments = {"id", "nobody"}})).output);
}

TEST(Command, AnOrdinaryUserIsToldThatSwitchingTakesRoot) {
  if (::geteuid() == 0) GTEST_SKIP() << "root can switch users";
  EXPECT_THAT(error_in(run_command({.arguments = {"true"}, .user = must(find_user("root"))})).reason,
              HasSubstr("run rehome as root"));
}

TEST(Users, AreFoundByNameOrNumber) {
  EXPECT_EQ(must(find_user("root")).uid, 0U);
  EXPECT_EQ(must(find_user("0")).name, "root");
  EXPECT_EQ(must(find_user("")).uid, ::geteuid());
  for (const char* name : {"rehome-no-such-user", "0x", "-1", "4294967296"}) {
    EXPECT_EQ(error_in(find_user(name)).code, Code::not_found) << name;
  }
}

}  // namespace
}  // namespace rehome::testing
