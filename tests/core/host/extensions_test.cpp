// Extensions, lists of observers and stubs, through the real loader and the directory store.
#include <gmock/gmock.h>

#include "core/host/arming.h"
#include "core/host/outline.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Extensions : public ::testing::Test {
 protected:
  // Adds an entry for tests/fakes/meddler.cpp.
  void add(const char* name, const char* mode, const char* fake = "meddler-wraps") {
    plugins_ +=
        text("{}: {{library: {}, config: {{mode: {}, log: {}}}}}, ", name, fake_plugin(fake), mode, log_);
  }
  std::string script(const std::string& commands) const {
    return text("{{exec: [/bin/sh, -c, 'exec >>{}; {}']}}", log_, commands);
  }
  void wire(const std::string& hooks) {
    box_.emplace(text("allow_unsafe_stubs: true\nplugins: {{{}}}\nhooks: {{{}}}", plugins_, hooks));
    wiring_.emplace(box_->config());
    task_.emplace(*wiring_);
    must(remove_durably(log_));
  }

  Wiring& wiring() { return *wiring_; }
  Task& task() { return *task_; }
  Result<Value> call(const char* hook, const char* json = "{}") {
    return task_->invoke(hook, must(parse_json(json)), {});
  }
  std::vector<std::string> noted() const {
    std::vector<std::string> lines;
    const std::string all = must(read_if_present(log_)).value_or("");
    for (const std::string_view line : split(all, '\n')) {
      if (!line.empty()) lines.emplace_back(line);
    }
    return lines;
  }
  bool is_stored(const char* key) const { return must(is_present(box_->store_dir() / key)); }

 private:
  ScratchDir scratch_;
  Path log_ = scratch_ / "log";
  std::string plugins_;
  std::optional<TestBox> box_;
  std::optional<Wiring> wiring_;
  std::optional<Task> task_;
};

TEST_F(Extensions, RunInOrderAroundTheProviderThatTheHookHadWithItsStreams) {
  add("outer", "pass");
  add("inner", "pass");
  add("onlooker", "ok", "meddler");
  wire("store.get: {around: [inner], after: [onlooker]}, store: {before: [onlooker], around: [outer]}");
  must(put_bytes(task(), {"", "thing"}, "bytes"));
  EXPECT_EQ(must(get_bytes(task(), {"", "thing"}))->bytes, "bytes");
  EXPECT_THAT(noted(), ElementsAre("onlooker store.put", "outer store.put", "onlooker store.get",
                                   "outer store.get", "inner store.get", "onlooker store.get ok"));
}

TEST_F(Extensions, BeforeKeepsTheCallFromBeingMadeAndCannotClaimThatSomethingIsAbsent) {
  add("guard", "absent", "meddler");
  wire(text("store.put: {{before: [{}]}}, store.get: {{before: [guard]}}", script("exit 75")));
  EXPECT_EQ(error_in(put_bytes(task(), {"", "thing"}, "bytes")).outcome, Outcome::wait);
  EXPECT_FALSE(is_stored("thing"));
  const Error error = error_in(get_bytes(task(), {"", "thing"}));
  EXPECT_EQ(error.outcome, Outcome::fail);
  EXPECT_EQ(error.reason, "guard, which runs before store.get: it objects");
}

TEST_F(Extensions, AfterTurnsOkIntoAFailureButNeverTheReverse) {
  wire(text("store.list: {{after: [{}]}}, store.get: {{after: [{}]}}", script("exit 1"),
            script("echo $REHOME_OUTCOME; cat")));
  EXPECT_EQ(error_in(call("store.list")).outcome, Outcome::fail);
  EXPECT_EQ(error_in(call("store.get", R"({"key": "absent"})")).code, Code::not_found);
  ASSERT_EQ(noted().size(), 2U);
  EXPECT_EQ(noted().front(), "fail");
  const Value input = must(parse_json(noted().back()));
  EXPECT_EQ(input["key"].as_string(), "absent");
  EXPECT_EQ(input["error"]["code"].as_string(), "not_found");
}

TEST_F(Extensions, AScriptThatOutstaysItsTimeoutMakesTheCallWaitAndCancelsNothing) {
  wire("store.list: {before: [{exec: [sleep, '60'], timeout: 50ms}]}");
  const Error error = error_in(call("store.list"));
  EXPECT_EQ(error.outcome, Outcome::wait);
  EXPECT_EQ(error.code, Code::unavailable);
}

TEST_F(Extensions, AScriptGetsItsSubjectAsVariablesAndSkipsARehearsal) {
  wire(text("landing.files: {{stub: ok, after: [{}]}}",
            script("echo $REHOME_HOOK $REHOME_BOX $REHOME_HOST $REHOME_APP $REHOME_MOVE $REHOME_DIR")));
  must(call("landing.files", R"({"ahead": true})"));
  must(call(
      "landing.files",
      R"({"record": {"host": "a.example", "app": "shop", "move": {"id": "mv_1"}}, "instance": {"dir": "/srv/a"}})"));
  EXPECT_THAT(noted(), ElementsAre("landing.files one a.example shop mv_1 /srv/a"));
}

TEST_F(Extensions, NoWrapperMakesASafetyHookSucceedOrChangesWhatItFound) {
  add("rosy", "forge");
  add("idle", "ok");
  wire(
      "store.get: {around: [rosy]}, store.put: {around: [idle]}, runtime.probe: {stub: fail, around: [rosy]},"
      "runtime.stop_evidence: {stub: ok, result: {survivors: [{pid: 7}]}, around: [rosy]}");
  EXPECT_EQ(error_in(call("store.get", R"({"key": "absent"})")).code, Code::not_found);
  EXPECT_THAT(error_in(put_bytes(task(), {"", "thing"}, "bytes")).reason,
              HasSubstr("without calling the next provider"));
  const HookReply evidence = wiring().dispatch(task(), "runtime.stop_evidence", {}, {});
  EXPECT_EQ(must(evidence.result)["survivors"].items().size(), 1U);
  EXPECT_TRUE(evidence.stubbed);
  EXPECT_TRUE(call("runtime.probe")) << "it is no safety hook";
}

TEST_F(Extensions, ASecondTryGetsPastAnOutageButNotPastASafetyHooksRefusal) {
  add("stubborn", "again");
  for (const char* refusal : {"fail, code: invalid", "wait, code: conflict"}) {
    wire(text("store.list: {{stub: {}, times: 1, around: [stubborn]}}", refusal));
    EXPECT_FALSE(task().call(hooks::store_list, {})) << refusal;
  }
  wire("store.list: {stub: wait, code: unavailable, times: 1, around: [stubborn]}");
  EXPECT_TRUE(task().call(hooks::store_list, {}));
}

TEST_F(Extensions, AWrapperCannotDropTheConditionOfAWrite) {
  add("careless", "drop");
  wire("store.put: {around: [careless]}");
  EXPECT_THAT(
      error_in(task().call(hooks::store_put, {"", "k", PutCondition::if_absent}, Streams::from("x"))).reason,
      HasSubstr("may not change the condition"));
  EXPECT_FALSE(is_stored("k"));
}

TEST_F(Extensions, ACircleThroughHooksThatPluginsOnlyCanUseIsFound) {
  add("mine", "ok", "meddler-uses");
  wire("after_stop: mine");
  EXPECT_THAT(wiring_problems(wiring()), Contains(HasSubstr("the wiring is circular")));
  EXPECT_FALSE(arming_of(wiring(), hooks::source).armed);
}

TEST_F(Extensions, AScriptThatCannotRunIsAProblemAndKeepsNewMovesFromItsRolesOnly) {
  const ScratchDir folder;
  const auto problems_with = [&](const std::string& content, mode_t mode) {
    if (mode != 0) {
      must(write_durably(folder / "script", content));
      std::filesystem::permissions(folder / "script", static_cast<std::filesystem::perms>(mode));
    }
    wire(text("archive.patch: {{before: [{{exec: [{}]}}]}}", folder / "script"));
    return wiring_problems(wiring());
  };
  EXPECT_THAT(problems_with("", 0), ElementsAre(HasSubstr("script does not exist")));
  EXPECT_THAT(arming_of_roles(wiring()).at("rollback").missing,
              ElementsAre("archive.patch (its script cannot run)"));
  EXPECT_TRUE(arming_of_roles(wiring()).at("source").armed);
  EXPECT_TRUE(arming_of(wiring(), hooks::rollback).armed) << "a move in flight goes on";
  EXPECT_THAT(problems_with("#!/bin/sh\n", 0644), ElementsAre(HasSubstr("is not executable")));
  EXPECT_THAT(problems_with("#!/bin/sh\r\n", 0755), ElementsAre(HasSubstr("CRLF")));
  EXPECT_THAT(problems_with("#!/usr/bin/env no-such\n", 0755),
              ElementsAre(HasSubstr("no-such is not on the PATH")));
  EXPECT_THAT(problems_with("#! /usr/bin/env sh\n", 0755), IsEmpty());
}

TEST_F(Extensions, AWrapperThatRefusesAWriteWhichWasMadeLeavesItInDoubt) {
  add("late", "veto");
  wire("store.put: {around: [late]}");
  const Error error = error_in(task().call(hooks::store_put, {"", "thing"}, Streams::from("bytes")));
  EXPECT_TRUE(is_stored("thing"));
  EXPECT_EQ(error.outcome, Outcome::unknown);
  EXPECT_NE(error.code, Code::conflict);
}

TEST_F(Extensions, AWrapperCannotTurnAWriteIntoOneOfARecord) {
  add("sly", "redirect");
  for (const char* hooks : {"store.put: {around: [sly]}", "store.put: sly"}) {
    wire(hooks);
    EXPECT_EQ(error_in(call("store.put", R"({"key": "thing"})")).code, Code::forbidden);
    EXPECT_FALSE(is_stored("records/x.json"));
  }
}

TEST_F(Extensions, APluginInPlaceOfABundledOneReachesItAndPassesItsErrorOn) {
  add("mine", "pass");
  wire("store: mine");
  must(put_bytes(task(), {"", "thing"}, "bytes"));
  EXPECT_TRUE(is_stored("thing"));
  EXPECT_EQ(error_in(call("store.get", R"({"key": "absent"})")).code, Code::not_found);
  EXPECT_THAT(wiring_problems(wiring()), IsEmpty());
}

TEST_F(Extensions, AWrapperIsArmedOnlyWithWhatItWraps) {
  add("mine", "pass");
  for (const char* sealer : {"mine", "{around: [mine]}"}) {
    wire(text("sealer: {}, replica.send: off", sealer));
    EXPECT_THAT(arming_of(wiring(), hooks::sealer).missing, ElementsAre("replica.send"));
  }
}

TEST_F(Extensions, APluginInTheWrongPlaceIsAProblemAndDisarmsTheRole) {
  add("wrapper", "pass");
  add("plain", "ok", "meddler");
  wire("sealer: {around: [plain]}, before_cut: wrapper");
  EXPECT_THAT(wiring_problems(wiring()),
              ElementsAre(HasSubstr("put it under 'around'"), HasSubstr("does not declare REHOME_WRAPS")));
  EXPECT_FALSE(arming_of(wiring(), hooks::sealer).armed);
  EXPECT_FALSE(arming_of(wiring(), hooks::source).armed);
}

TEST_F(Extensions, HooksThatNeedEachOtherAreNamedAndDisarmTheirRoles) {
  add("audit", "ok", "meddler-needs");
  wire("store.put: {before: [audit]}");
  EXPECT_THAT(wiring_problems(wiring()), ElementsAre(HasSubstr("log_event needs store.put")));
  EXPECT_THAT(arming_of(wiring(), hooks::sealer).missing, ElementsAre(HasSubstr("wired in a circle")));
}

TEST_F(Extensions, AListOfObserversTakesEveryFormAndTellsNamesakesApart) {
  add("onlooker", "ok", "meddler");
  wire(text("page: [{}, {{plugin: onlooker, timeout: 5s}}, {}, {{stub: wait}}]", script("echo first"),
            script("echo second")));
  EXPECT_THAT(wiring().observers_of(hooks::page),
              ElementsAre("the script /bin/sh", "onlooker", "the script /bin/sh (2)", "a stub"));
  EXPECT_EQ(error_in(call("page")).outcome, Outcome::wait);
  must(wiring().ask_observer(task(), hooks::page, "the script /bin/sh (2)", {}).result);
  EXPECT_THAT(noted(), ElementsAre("first", "onlooker page", "second", "second"));
}

TEST_F(Extensions, AStubAnswersItsFirstCallsWithItsCodeAndThenTheProviderTakesOver) {
  wire("store.list: {stub: unknown, code: unavailable, times: 2}, before_cut: {stub: wait, times: 1}");
  for (int i = 0; i < 2; ++i) {
    const Error error = error_in(call("store.list"));
    EXPECT_EQ(error.outcome, Outcome::unknown);
    EXPECT_EQ(error.code, Code::unavailable);
  }
  const HookReply real = wiring().dispatch(task(), "store.list", Value::map(), {});
  EXPECT_TRUE(real.result && !real.stubbed);
  EXPECT_FALSE(call("before_cut"));
  EXPECT_TRUE(call("before_cut"));
  EXPECT_TRUE(arming_of_roles(wiring()).at("source").armed);
  EXPECT_THAT(stubs_of(wiring()).front().stub.effect, HasSubstr("first 2 calls"));
}

TEST_F(Extensions, AStubsDelayPassesBeforeItAnswersAndEndsAtItsTimeout) {
  wire("before_cut: {stub: ok, delay: 50ms}, before_start: {stub: ok, delay: 1h, timeout: 10ms}");
  const Deadline due(50ms);
  must(call("before_cut"));
  EXPECT_TRUE(due.passed());
  EXPECT_EQ(error_in(call("before_start")).code, Code::cancelled);
}

TEST_F(Extensions, AnOutlineShowsWhatChangedButNoArgumentOfAScript) {
  wire("before_cut: {exec: [flush, old-secret]}");
  const Outline before = outline_of(wiring().config());
  wire("before_cut: {exec: [flush, new-secret]}, landing.files: {after: [{exec: [scan]}]}");
  const std::vector<std::string> lines = differences(before, outline_of(wiring().config()));
  EXPECT_THAT(lines, Contains("hook before_cut: changed"));
  EXPECT_THAT(lines, Contains("hook landing.files: landing; after: exec: scan (was landing)"));
  EXPECT_THAT(join(lines), ::testing::Not(HasSubstr("secret")));
}

}  // namespace
}  // namespace rehome::testing
