#include <netinet/in.h>
#include <sys/socket.h>

#include <thread>

#include "core/host/wiring.h"
#include "sdk/internal/os/process.h"
#include "tests/plugins/runtimes/runtime-process/fixture.h"

namespace rehome::testing {
namespace {

void make_database(const Path& path) { must(write_durably(path, {"SQLite format 3\0 and so on", 26})); }

// Bound but not listening, which keeps the port from others and still lets the app have it.
class ReservedPort {
 public:
  ReservedPort() {
    const int yes = 1;
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    socklen_t size = sizeof address_;
    auto* address = reinterpret_cast<sockaddr*>(&address_);
    if (::bind(socket_.get(), address, size) != 0 || ::getsockname(socket_.get(), address, &size) != 0) {
      throw std::runtime_error("cannot reserve a port");
    }
  }
  int64_t number() const { return ntohs(address_.sin_port); }
  void listen() const { ::listen(socket_.get(), 16); }

 private:
  Fd socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

class Environment : public Runtime {
 protected:
  Environment() {
    instance.port = 8081;
    instance.app.env = {
        {"APP", "app"}, {"FILE", "app"}, {"SETTING", "app"}, {"PORT", ":{port}"}, {"CACHE", "app"}};
    instance.app.box_env = {{"CACHE", "{dir}/{host}"}};
    must(write_durably(instance.key_file, "minted\n"));
    must(write_durably(instance.env_file,
                       "FILE='{port} hunter2\xFF'\nSETTING=file\nPORT=1\nCACHE=file\nREHOME_DIR=/\n"));
    must(write_durably(instance.config_file, "SETTING=setting\nPORT=2\nHOME=/srv\n"));
  }
  Variables composed() { return must(ask(hooks::runtime_environment)).variables; }
};

TEST_F(Environment, TheAppGetsItsLayersInOrderAndLittleOfTheAgents) {
  ::setenv("AWS_SECRET_ACCESS_KEY", "the agent's", 1);
  ::setenv("TZ", "UTC", 1);
  const int64_t pid = start();
  std::string block;
  // The kernel shows it a moment after the exec.
  ASSERT_TRUE(eventually([&] { return !(block = must(read_file(text("/proc/{}/environ", pid)))).empty(); }));
  Variables found;
  for (const std::string_view entry : split(block, '\0')) {
    found.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  }
  for (const char* name : {"", "LANG", "LC_ALL"}) found.erase(name);
  const std::string user = must(find_user("")).name;
  EXPECT_EQ(found, (Variables{{"APP", "app"},
                              {"FILE", "{port} hunter2\xFF"},
                              {"SETTING", "setting"},
                              {"PORT", ":8081"},
                              {"CACHE", instance.dir / "shop.example.com"},
                              {"HOME", "/srv"},
                              {"USER", user},
                              {"LOGNAME", user},
                              {"PATH", std::getenv("PATH")},
                              {"TZ", "UTC"},
                              {"REHOME_INSTANCE_KEY", "minted"},
                              {"REHOME_HOST", "shop.example.com"},
                              {"REHOME_PORT", "8081"},
                              {"REHOME_DIR", instance.dir}}));
  const int64_t supervisor = must(find_process(pid)).value().parent;
  EXPECT_THAT(must(read_file(text("/proc/{}/cmdline", supervisor))), Not(HasSubstr("hunter2")));
}

TEST_F(Environment, WhatBoxesCompareHoldsNothingThatABoxDecides) {
  EXPECT_EQ(composed(), (Variables{{"APP", "app"},
                                   {"FILE", "{port} hunter2\xFF"},
                                   {"SETTING", "setting"},
                                   {"PORT", ":{port}"},
                                   {"HOME", "/srv"},
                                   {"REHOME_INSTANCE_KEY", "minted"}}));
  EXPECT_THAT(must(ask(hooks::runtime_environment)).box_variables, ElementsAre("CACHE"));
}

TEST_F(Environment, TheKeyComesFromTheEnvFileElseTheSettingsElseTheBox) {
  instance.app.env[instance_key_variable] = "app";
  EXPECT_EQ(composed().at(instance_key_variable), "minted");
  must(write_durably(instance.config_file, "REHOME_INSTANCE_KEY=setting"));
  EXPECT_EQ(composed().at(instance_key_variable), "setting");
  must(write_durably(instance.env_file, "REHOME_INSTANCE_KEY=file"));
  EXPECT_EQ(composed().at(instance_key_variable), "file");
}

TEST_F(Environment, AnEnvFileThatCannotBeReadKeepsTheAppFromStarting) {
  must(write_durably(instance.env_file, "A=1\nB=$(date)\n"));
  EXPECT_THAT(error_in(ask(hooks::runtime_start)).reason, HasSubstr(text("{}, line 2", instance.env_file)));
  EXPECT_FALSE(status().running);
}

class Evidence : public Runtime {
 protected:
  Evidence() {
    make_database(instance.dir / "main");
    make_database(instance.dir / "../data-old/main");
    for (const char* name : {"main-wal", "notes", "notes-wal", "fake.db"})
      must(write_durably(instance.dir / name, "just some plain text"));
    must(make_directories(instance.dir / "logs"));
  }

  // Whether a process that has run these Python statements is named.
  bool is_stray(const std::string& statements) {
    must(remove_durably(instance.dir / "ready"));
    const Child child = bystander({python, "-Sc",
                                   text(R"(
import ctypes, os, threading, time
def map_only(name, protection, sharing):
    fd = os.open(name, os.O_RDWR)
    ctypes.CDLL(None).mmap(None, ctypes.c_size_t(8), protection, sharing, fd, ctypes.c_long(0))
    os.close(fd)
def stay():
    os.system('echo > ready')
    time.sleep(300)
{}
stay())",
                                        statements)});
    awaited("ready");
    stop();
    const std::vector<int64_t> strays = pids_of(evidence().strays);
    EXPECT_TRUE(runs(child.pid()));
    return std::ranges::count(strays, child.pid()) == 1;
  }
};

TEST_F(Evidence, NamesWhoeverCouldWriteAndSignalsNobody) {
  start();
  for (const char* statements : {
           "f = open('main')",
           "f = open('main-wal')",
           "f = open('notes', 'a')",
           "f = open('logs/a\\nb (deleted)', 'w')",
           "map_only('notes', 3, 1)",
           "map_only('main', 1, 1)",
           "f = open('main'); threading.Thread(target=stay).start(); ctypes.CDLL(None).pthread_exit(None)",
       }) {
    EXPECT_TRUE(is_stray(statements)) << statements;
  }
}

TEST_F(Evidence, LeavesOutReadersOfPlainFilesAndWhatDoesNotMove) {
  instance.app.selection.exclude = {"*.log", "logs/"};
  for (const char* statements : {
           "f = open('notes'), open('notes-wal'), open('fake.db'), os.open('.', os.O_RDONLY)",
           "f = open('gone', 'w'); f.write('12345678'); f.flush(); map_only('gone', 3, 1); os.unlink('gone')",
           "f = open('../data-old/main', 'a')",
           "f = open('x.log', 'w'), open('logs/today', 'w')",
           "map_only('notes', 3, 2); map_only('notes', 1, 1)",
       }) {
    EXPECT_FALSE(is_stray(statements)) << statements;
  }
}

TEST_F(Evidence, FollowsASymlinkToTheDirectory) {
  std::filesystem::create_symlink(instance.dir, box.scratch() / "link");
  instance.dir = box.scratch() / "link/";
  EXPECT_TRUE(is_stray("f = open('main')"));
}

TEST_F(Evidence, TheCallerIsExemptAndKeepsItsPosixLocks) {
  const File own = must(File::open(instance.dir / "main", O_RDWR));
  struct flock lock = {.l_type = F_WRLCK};
  ASSERT_EQ(::fcntl(own.fd(), F_SETLK, &lock), 0);
  EXPECT_THAT(evidence().strays, IsEmpty());
  EXPECT_TRUE(is_stray("f = open('main')"));
  ASSERT_EQ(::fcntl(own.fd(), F_OFD_GETLK, &lock), 0);
  EXPECT_EQ(lock.l_pid, ::getpid());
}

TEST_F(Evidence, TheAppsOwnProcessesAreSurvivorsAndZombiesAreNothing) {
  const int64_t pid = start("exec 3>> main; sleep 300 & echo $! > child; exec sleep 300");
  kill_and_await(awaited_pid("child"));
  const StopEvidence found = evidence();
  EXPECT_THAT(pids_of(found.survivors),
              ::testing::UnorderedElementsAre(pid, must(find_process(pid)).value().parent));
  EXPECT_THAT(found.strays, IsEmpty());
}

TEST_F(Evidence, AnAppThatIsHealthyOnAnOutsideDatabaseFailsItsProbeUnlessThatIsListed) {
  const Path old = box.scratch() / "shop/data-old/main";
  start("exec 3< main 4< ../data-old/main 5< /etc/passwd; echo > ready; exec sleep 300");
  awaited("ready");
  EXPECT_THAT(must(ask(hooks::runtime_outside_databases)).paths, ElementsAre(old));
  const Error error = error_in(probe());
  EXPECT_EQ(error.outcome, Outcome::fail);
  EXPECT_THAT(error.reason, HasSubstr(old.native()));
  for (const Path& glob : {old, old.parent_path(), box.scratch() / "*/*-old/m*"}) {
    instance.app.outside = {glob};
    EXPECT_TRUE(probe()) << glob;
  }
}

class Web : public Runtime {
 protected:
  Web() {
    instance.port = port.number();
    instance.app.command = {python, WEB_APP, "{port}"};
  }
  void serve() {
    start();
    must(probe());
  }
  void answer_with(int status) { must(write_durably(instance.dir / "status", std::to_string(status))); }
  PostRequest timer(const std::string& path) const {
    return {instance, path, must(TimerName::parse("daily")), Time{1000}};
  }
  Result<Nothing> post(const std::string& path) {
    return box.context().call(hooks::runtime_post, timer(path));
  }

  // Cancels the call once the app has got its request.
  template <class Args>
  Error interrupted(const Hook<Args>& hook, const Args& args) {
    Wiring wiring(box.config());
    std::stop_source cancel;
    const std::jthread canceller([&] {
      awaited("requests");
      cancel.request_stop();
    });
    return error_in(Task(wiring, cancel.get_token()).call(hook, args));
  }

  ReservedPort port;
};

TEST_F(Web, TheProbeAsksAsTheHostAndAcceptsSuccessOrARedirect) {
  instance.app.health.http = "/up/{host} now";
  serve();
  EXPECT_EQ(awaited("requests"), "GET /up/shop.example.com%20now shop.example.com - -");
  answer_with(302);
  EXPECT_TRUE(probe(0ms));
  answer_with(503);
  const Error error = error_in(probe(20ms));
  EXPECT_EQ(error.outcome, Outcome::wait);
  EXPECT_THAT(error.reason, HasSubstr("HTTP status 503"));
}

TEST_F(Web, TheProbeFailsAsSoonAsTheAppExitsAndPointsToTheLog) {
  EXPECT_EQ(error_in(probe(1h)).outcome, Outcome::fail);
  start("sleep 0.1");
  const Error error = error_in(probe(1h));
  EXPECT_EQ(error.outcome, Outcome::fail);
  EXPECT_THAT(error.reason, HasSubstr(instance.run_dir / "app.log"));
}

TEST_F(Web, AnotherProcesssListenerIsNeitherHealthNorSentATimer) {
  start("exec sleep 300");
  EXPECT_THAT(error_in(probe(0ms)).reason, HasSubstr("nothing listens"));
  port.listen();
  EXPECT_THAT(error_in(probe(0ms)).reason, HasSubstr("not the app's"));
  EXPECT_EQ(error_in(post("/tick")).outcome, Outcome::wait);
}

TEST_F(Web, AProbeThatGetsNoAnswerTimesOutOrCanBeCancelled) {
  serve();
  instance.app.health = {.http = "/hang", .timeout = 50ms};
  EXPECT_EQ(interrupted(hooks::runtime_probe, {instance, 1h}).code, Code::cancelled);
  EXPECT_EQ(error_in(probe(0ms)).outcome, Outcome::wait);
}

TEST_F(Web, AHealthCommandRunsLikeTheApp) {
  instance.app.health.command = shell("test -e {port}-$REHOME_HOST");
  start("exec sleep 300");
  EXPECT_THAT(error_in(probe(0ms)).reason, HasSubstr("exits with status 1"));
  must(write_durably(instance.dir / text("{}-shop.example.com", port.number()), ""));
  EXPECT_TRUE(probe(0ms));
  instance.app.health = {.command = {"sleep", "300"}, .timeout = 20ms};
  EXPECT_EQ(error_in(probe(0ms)).outcome, Outcome::wait);
  instance.app.health.command = {"./absent"};
  EXPECT_EQ(error_in(probe(1h)).outcome, Outcome::fail);
}

TEST_F(Web, ATimerIsPostedWithItsNameAndDueTime) {
  serve();
  must(post("/tick?x=%41"));
  EXPECT_EQ(awaited("requests"), text("POST /tick?x=%41 shop.example.com daily {}", Time{1000}));
  const Deadline prompt(10s);
  EXPECT_TRUE(post("/chunked"));
  EXPECT_FALSE(prompt.passed());
}

TEST_F(Web, ATimerWaitsOnlyIfTheAppCannotHaveGotIt) {
  EXPECT_EQ(error_in(post("/tick")).outcome, Outcome::wait);
  serve();
  EXPECT_EQ(interrupted(hooks::runtime_post, timer("/hang")).outcome, Outcome::fail);
  EXPECT_EQ(error_in(post("/drop")).outcome, Outcome::fail);
  answer_with(302);
  EXPECT_EQ(error_in(post("/tick")).outcome, Outcome::fail);
}

TEST_F(Runtime, TheVersionIsTheFirstLineOfOutputEvenWithNoDirectory) {
  const auto version_by = [&](const std::string& script) {
    instance.app.version = shell(script);
    return ask(hooks::runtime_version);
  };
  EXPECT_EQ(must(ask(hooks::runtime_version)).build, "");
  EXPECT_EQ(must(version_by("pwd")).build, instance.dir);
  must(remove_durably(instance.dir));
  EXPECT_EQ(must(version_by("echo warning >&2; printf '\\n 2.1 {host} \\r\\nmore\\n'")).build,
            "2.1 shop.example.com");
  EXPECT_EQ(must(version_by("echo 17 >&2")).build, "17");
  EXPECT_EQ(must(version_by("printf %09999d 1")).build, std::string(200, '0'));
  EXPECT_THAT(error_in(version_by("echo 1; exit 2")).reason, HasSubstr("status 2"));
  EXPECT_THAT(error_in(version_by("true")).reason, HasSubstr("prints nothing"));
}

}  // namespace
}  // namespace rehome::testing
