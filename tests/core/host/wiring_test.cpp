#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "core/host/helper_channel.h"
#include "core/host/wiring.h"
#include "sdk/cpp/hooks/seams.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;

std::string bytes_of(const char* fake) { return must(read_file(fake_plugin(fake))); }

Value told_to(const char* behaviour) {
  Value args;
  args.add("subject", Value::string(behaviour));
  return args;
}

Result<Value> page(Wiring& wiring, const char* behaviour = "", const Streams& streams = {}) {
  return Task(wiring).invoke("page", told_to(behaviour), streams);
}

// The pager `p`, from a library in a scratch directory.
class WiringTest : public ::testing::Test {
 protected:
  WiringTest() {
    install("unruly");
    must(write_durably(scratch / "token", "first-secret\n"));
  }

  void install(const char* fake) const { must(write_durably(scratch / "p.so", bytes_of(fake))); }

  // `keys` go into the pager's entry, and `more` into the file.
  Config config(const std::string& keys = "", const std::string& more = "") const {
    must(write_durably(
        scratch / "rehome.yaml",
        text("box: one\ndata_dir: data\nkey_file: key\nstore: store\nhooks: {{page: p}}\n{}\n"
             "plugins: {{p: {{library: p.so, config: {{token: {{file: token}}, pids: {}}}, {}}}}}",
             more, scratch / "pids", keys)));
    auto loaded = load_config(scratch / "rehome.yaml", installation);
    if (!loaded) throw std::runtime_error(join(loaded.error()));
    return *loaded;
  }

  std::vector<bool> noted_processes_are_there() const {
    std::vector<bool> there;
    std::ifstream pids(scratch / "pids");
    for (std::string pid; pids >> pid;) there.push_back(std::filesystem::exists("/proc/" + pid));
    return there;
  }

  static Value page_once_restarted(Wiring& wiring) {
    Result<Value> answer;
    EXPECT_TRUE(eventually([&] { return (answer = page(wiring)).has_value(); }));
    return must(answer);
  }

  ScratchDir scratch;
  Installation installation = built_installation();
};

TEST_F(WiringTest, ALeafPluginRunsInAHelperAndIsNeverMappedHere) {
  must(rename_durably(scratch / "p.so", scratch / "only-there.so"));
  Config renamed = config();
  renamed.plugins.at("p").library = scratch / "only-there.so";
  Wiring wiring(renamed);
  const int64_t pid = must(page(wiring))["pid"].as_int();
  EXPECT_NE(pid, ::getpid());
  EXPECT_TRUE(wiring.plugin("p").is_isolated());
  EXPECT_EQ(wiring.plugin("p").description()->name, "unruly");
  EXPECT_THAT(must(read_file(text("/proc/{}/maps", pid))), HasSubstr("only-there.so"));
  EXPECT_THAT(must(read_file("/proc/self/maps")), ::testing::Not(HasSubstr("only-there.so")));
}

TEST_F(WiringTest, AHelperOutlivesTheThreadThatRestartedIt) {
  Wiring wiring(config());
  EXPECT_EQ(error_in(page(wiring, "crash")).outcome, Outcome::unknown);
  Value first;
  std::thread([&] { first = page_once_restarted(wiring); }).join();
  EXPECT_EQ(must(page(wiring))["pid"].as_int(), first["pid"].as_int());
}

TEST_F(WiringTest, APluginThatKeepsCrashingIsNotRestartedForEveryCall) {
  Wiring wiring(config());
  EXPECT_TRUE(eventually([&] { return error_in(page(wiring, "crash")).outcome == Outcome::wait; }));
  EXPECT_TRUE(wiring.plugin("p").readiness());
}

TEST_F(WiringTest, ALibraryThatLooksBesideItselfIsLoadedInPlace) {
  must(write_durably(scratch / "p.so", bytes_of("unruly") + "$ORIGIN"));
  Wiring wiring(config());
  EXPECT_THAT(must(read_file(text("/proc/{}/maps", must(page(wiring))["pid"].as_int()))),
              HasSubstr((scratch / "p.so").native()));
}

TEST_F(WiringTest, StreamsAndTheirErrorsCrossToAHelper) {
  Wiring wiring(config());
  const std::string sent = random_bytes(300'000);
  std::string returned;
  must(page(wiring, "copy", {Streams::from(sent).read, Streams::into(returned, sent.size()).write}));
  EXPECT_TRUE(returned == sent);
  EXPECT_EQ(error_in(page(wiring, "copy", {Streams::from(sent).read, Streams::into(returned, 1).write})).code,
            Code::corrupt);
}

TEST_F(WiringTest, APluginInAHelperSeesThatItsCallIsCancelled) {
  Wiring wiring(config());
  std::stop_source stop;
  const std::jthread canceller([&] {
    EXPECT_TRUE(eventually([&] { return !noted_processes_are_there().empty(); }));
    stop.request_stop();
  });
  EXPECT_EQ(error_in(Task(wiring, stop.get_token()).invoke("page", told_to("linger"), {})).reason, "gave up");
  EXPECT_EQ(must(page(wiring))["calls"].as_int(), 2);
}

TEST_F(WiringTest, AHelperThatHangsIsKilledWithAllThatItForkedAndIsReplaced) {
  Wiring wiring(config());
  must(page(wiring, "fork"));
  EXPECT_THAT(noted_processes_are_there(), ::testing::ElementsAre(true, true, true));
  Task whole(wiring);
  const Error error = error_in(Task(whole, 200ms).invoke("page", told_to("hang"), {}));
  EXPECT_EQ(error.outcome, Outcome::unknown);
  EXPECT_THAT(error.reason, HasSubstr("did not answer in time"));
  EXPECT_THAT(noted_processes_are_there(), ::testing::Each(false));
  EXPECT_EQ(page_once_restarted(wiring)["calls"].as_int(), 1);
}

TEST_F(WiringTest, AnAnswerThatIsTooLargeOrIsNonsenseIsRefused) {
  Wiring wiring(config());
  EXPECT_THAT(error_in(page(wiring, "boast")).reason, HasSubstr("too large"));
  EXPECT_THAT(error_in(page(wiring, "scribble")).reason, HasSubstr("sent nonsense"));
}

TEST_F(WiringTest, ARestartedHelperLoadsThePinnedBytesWhateverTheFileHoldsNow) {
  const Digest pin = sha256(bytes_of("unruly"));
  Wiring wiring(config(text("sha256: {}", pin)));
  EXPECT_THAT(error_in(page(wiring, "crash")).reason, HasSubstr("crashed"));
  std::ofstream(scratch / "p.so") << bytes_of("unruly-2");
  EXPECT_EQ(page_once_restarted(wiring)["version"].as_string(), "1");
  EXPECT_EQ(wiring.plugin("p").digest(), pin);
  Wiring next(config(text("sha256: {}", pin)), wiring);
  EXPECT_THAT(error_in(page(next)).cause, HasSubstr("not the pinned one"));
}

TEST_F(WiringTest, APluginThatFailedIsTriedAgainByTheNextWiring) {
  install("crashing-load");
  Wiring first(config());
  EXPECT_THAT(error_in(page(first)).cause, HasSubstr("crashed"));
  install("unruly");
  Wiring second(config(), first);
  EXPECT_TRUE(page(second));
}

TEST_F(WiringTest, TheNextWiringHasTheBuiltins) {
  int heard = 0;
  Wiring first(config());
  first.serve(hooks::progress, [&](const Value&) { ++heard; });
  Wiring second(config(), first);
  must(Task(second).invoke(hooks::progress.name, {}, {}));
  EXPECT_EQ(heard, 1);
}

TEST_F(WiringTest, ABundledLibraryThatWasReplacedTakesEffect) {
  installation.plugin_dir = scratch.path();
  Wiring first(config());
  EXPECT_EQ(must(page(first))["pid"].as_int(), ::getpid());
  install("unruly-2");
  Wiring second(config(), first);
  EXPECT_EQ(must(page(second))["version"].as_string(), "2");
  EXPECT_EQ(first.plugin("p").digest(), sha256(bytes_of("unruly")));
}

class RewiringTest : public WiringTest, public ::testing::WithParamInterface<const char*> {
 protected:
  Config isolated(const std::string& more = "") const {
    return config(text("isolation: {}", GetParam()), more);
  }
};
INSTANTIATE_TEST_SUITE_P(Isolation, RewiringTest, ::testing::Values("none", "process"));

TEST_P(RewiringTest, AnUnchangedPluginKeepsItsStateAndOutlivesItsFirstWiring) {
  auto first = std::make_unique<Wiring>(isolated());
  must(page(*first));
  Wiring second(isolated("trace: true"), *first);
  first.reset();
  EXPECT_EQ(must(page(second))["calls"].as_int(), 2);
  EXPECT_EQ(error_in(page(second, "leak")).reason, "the token is [redacted]");
}

TEST_P(RewiringTest, ALibraryThatWasOverwrittenTakesEffectInTheNewWiringAlone) {
  Wiring first(isolated());
  must(page(first));
  std::ofstream(scratch / "p.so") << bytes_of("unruly-2");
  Wiring second(isolated(), first);
  EXPECT_EQ(must(page(second))["version"].as_string(), "2");
  EXPECT_EQ(must(page(first))["version"].as_string(), "1");
  EXPECT_EQ(second.plugin("p").digest(), sha256(bytes_of("unruly-2")));
  EXPECT_EQ(first.plugin("p").digest(), sha256(bytes_of("unruly")));
}

TEST_P(RewiringTest, AChangedSecretOrBoxStartsThePluginAnew) {
  Wiring first(isolated());
  EXPECT_EQ(must(page(first))["token"].as_string(), "first-secret");
  must(write_durably(scratch / "token", "second-secret"));
  Wiring second(isolated(), first);
  EXPECT_EQ(must(page(second))["token"].as_string(), "second-secret");
  EXPECT_EQ(second.secrets().redact("first-secret, second-secret"), "[redacted], [redacted]");
  Wiring third(isolated("region: elsewhere"), second);
  EXPECT_EQ(must(page(third))["calls"].as_int(), 1);
}

TEST(Secrets, AreHiddenWhenTheyOverlapAreEscapedOrLieAcrossACut) {
  Secrets secrets;
  for (const char* secret : {"abcdef", "defghi", "line \"one\"\nline two"}) secrets.add(secret);
  EXPECT_EQ(secrets.redact("<abcdefghi>"), "<[redacted]>");
  EXPECT_EQ(secrets.redact(R"(line \"one\"\nline two, line two)"), "[redacted], [redacted]");
  EXPECT_THAT(secrets.redact(Error{.reason = std::string(997, '.') + "abcdef"}).reason,
              ::testing::EndsWith(".[re"));
}

TEST(Packing, KeepsAValueExactlyAndRefusesEveryPartOfIt) {
  Value value = must(parse_json(R"({"list": [null, true, -7, 0.5, {}, []]})"));
  value.add("\xff", Value::string(std::string("\0\xfe", 2)));
  const std::string bytes = must(pack(value));
  EXPECT_TRUE(must(unpack(bytes)) == value);
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(unpack(bytes.substr(0, size))) << size;
}

}  // namespace
}  // namespace rehome::testing
