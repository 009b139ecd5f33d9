// The fixture of runtime-process's tests: an instance in a scratch directory, and shorthands for calling the
// runtime's hooks on it.
#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/os/process.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr const char* python = "/usr/bin/python3";

inline std::vector<std::string> shell(const std::string& script) { return {"sh", "-c", script}; }

inline bool runs(int64_t pid) { return must(find_process(pid)).has_value(); }

inline void kill_and_await(int64_t pid) {
  ::kill(static_cast<pid_t>(pid), SIGKILL);
  ASSERT_TRUE(eventually([&] { return !runs(pid); }));
}

inline std::vector<int64_t> pids_of(const std::vector<FoundProcess>& processes) {
  std::vector<int64_t> pids;
  pids.reserve(processes.size());
  for (const FoundProcess& process : processes) pids.push_back(process.pid);
  return pids;
}

class Runtime : public ::testing::Test {
 protected:
  Runtime() {
    const Path home = box.scratch() / "shop";
    instance = {
        .host = must(HostName::parse("shop.example.com")),
        .app = {.name = must(AppName::parse("shop")), .command = {"sleep", "300"}, .stop_timeout = 120s},
        .dir = home / "data",
        .env_file = home / "env",
        .config_file = home / "config",
        .key_file = home / "key",
        .marker_file = home / "marker",
        .run_dir = box.scratch() / "run/shop"};
    must(make_directories(instance.dir, 0755));
  }

  void TearDown() override {
    instance.app.stop_timeout = 0ms;
    stop();
  }

  template <class Request, class Answer>
  Result<Answer> ask(const Hook<Request, Answer>& hook) {
    return box.context().call(hook, {instance});
  }
  int64_t start() { return must(ask(hooks::runtime_start)).pid; }
  int64_t start(const std::string& script) {
    instance.app.command = shell(script);
    return start();
  }
  void stop() { must(ask(hooks::runtime_stop)); }
  void fence(bool fenced) { must(box.context().call(hooks::runtime_fence, {instance, fenced})); }
  RunState status() { return must(ask(hooks::runtime_status)); }
  StopEvidence evidence() { return must(ask(hooks::runtime_stop_evidence)); }
  Result<Nothing> probe(Duration patience = 60s) {
    return box.context().call(hooks::runtime_probe, {instance, patience});
  }
  std::string log() const { return must(read_if_present(instance.run_dir / "app.log")).value_or(""); }

  // Waits for a process to write whole lines to a file of the instance's directory.
  std::string awaited(const Path& name) const {
    std::string content;
    const bool came = eventually([&] {
      content = must(read_if_present(instance.dir / name)).value_or("");
      return content.ends_with('\n');
    });
    if (!came) throw std::runtime_error(text("{} was never written; the log has: {}", name, log()));
    return std::string(trim(content));
  }
  int64_t awaited_pid(const Path& name) const { return std::stoll(awaited(name)); }

  // Starts a process in the instance's directory that does not belong to the app.
  Child bystander(const std::vector<std::string>& arguments) const {
    const Fd nowhere(::open("/dev/null", O_RDWR | O_CLOEXEC));
    return must(spawn({.arguments = arguments, .directory = instance.dir},
                      {nowhere.get(), nowhere.get(), STDERR_FILENO}));
  }

  TestBox box;
  Instance instance;
};

}  // namespace rehome::testing
