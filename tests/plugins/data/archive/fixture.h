// The fixture of the archive's tests: a source tree, a store and a staging directory. It also has helpers to
// change and compare trees, which do not use the plugin's own code.
#pragma once

#include <gmock/gmock.h>

#include <map>

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int64_t kib = 1024;
constexpr int64_t mib = kib * kib;

// Throws if a system call in a test's set-up failed.
void check(int result);
// Creates missing parents, and overwrites an existing file in place.
void write_file(const Path& path, std::string_view bytes);
void write_at(const Path& path, int64_t offset, std::string_view bytes);
void punch(const Path& path, int64_t offset, int64_t length);
void set_mtime(const Path& path, int64_t seconds, int64_t nanoseconds = 0);
void set_xattr(const Path& path, const std::string& name, std::string_view value);
struct stat status_of(const Path& path);
std::string database_bytes(std::string_view rest = "pages");
// Waits until every change so far is more than a clock tick old.
void let_the_clock_tick();

bool has_reliable_times(const Path& directory);

// For each path, a text with everything that a move must preserve.
using TreeDescription = std::map<std::string, std::string>;
TreeDescription describe_tree(const Path& top);

// A Call for invoking handlers directly. It lets a test act at progress reports and fault points.
class WatchedCall final : public Call {
 public:
  explicit WatchedCall(TestBox& box);

  std::function<void(int64_t bytes)> on_progress = [](int64_t) {};
  std::function<Status(const std::string& point)> on_fault = [](const std::string&) { return Status(); };
  bool cancelled = false;
  std::function<bool()> is_out_of_time = [] { return false; };

  Result<Value> invoke(const char* hook, const Value& args, const Streams& streams) override;
  Result<Value> invoke_next(const Value& /*args*/, const Streams& /*streams*/) override {
    return waiting(Code::not_wired, "the archive wraps nothing");
  }
  bool is_wired(const HookInfo& /*hook*/) const override { return true; }
  Duration time_left() const override { return cancelled || is_out_of_time() ? 0ms : 1h; }
  void log(Level /*level*/, std::string_view /*message*/) const override {}
  int stubbed_answers() const override { return 0; }
  const BoxInfo& box() const override { return info_; }
  const Streams& streams() const override { return streams_; }
  std::unique_ptr<Call> branch() const override { return nullptr; }

 private:
  void* kept() const override { return state_.get(); }
  std::shared_ptr<void> state_;
  Context& inner_;
  BoxInfo info_;
  Streams streams_;
};

class ArchiveTest : public ::testing::Test {
 protected:
  ArchiveTest();

  Result<Survey> survey();
  // Surveys the source, and returns a request for the difference from the latest round.
  SendRequest next_request(bool stopped = true);
  // Sends a round of a live move.
  Round send_live(bool stopped);
  // Builds the round from the result of a send, and makes it the latest round.
  Round accept(const SendRequest& request, const SentFiles& sent);
  Round send(bool stopped = true);
  Result<Nothing> apply(const Round& round);
  // Stages copies of the source's databases, as the replica would.
  AssembleRequest assemble_request(const std::string& user = "");
  Path assemble(const std::string& user = "");
  Path assemble_ahead(const std::string& user = "");
  // Sends an exact round, applies it, assembles, and expects the round's digest.
  Path land(const std::string& user = "");
  Digest digest_of(const Path& dir, const Path& cache = {});
  static int64_t stored_size(const Round& round);

  TestBox box;
  Context& context = box.context();
  HostName host = must(HostName::parse("shop.example.com"));
  Path source = box.scratch() / "source";
  Path staging = box.scratch() / "staging";
  Path state_dir = box.scratch() / "state";
  Selection selection;
  std::vector<Path> databases;
  std::optional<RoundId> latest;
};

}  // namespace rehome::testing
