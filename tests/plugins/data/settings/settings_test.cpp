#include "sdk/cpp/hooks/settings.h"

#include <gmock/gmock.h>

#include "sdk/internal/env/env_file.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"
#include "tests/plugins/processes.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class InstanceSettings : public ::testing::Test {
 protected:
  Result<Nothing> change(const Variables& set, const std::vector<std::string>& unset = {}) {
    return box.context().call(hooks::settings_change, {host, life, set, unset});
  }
  Result<Settings> read() { return box.context().call(hooks::settings_read, {host, life}); }
  Result<Nothing> render(const std::optional<MoveId>& move = {}, bool replace = true) {
    return box.context().call(hooks::settings_render, {host, life, file, move, replace});
  }
  std::string stored(const ObjectAddress& address) {
    return must(get_bytes(box.context(), address)).value().bytes;
  }

  TestBox box;
  HostName host = must(HostName::parse("shop.example"));
  Incarnation life = Incarnation::random();
  Path file = box.scratch() / "instance/config.env";
  ObjectAddress ack = keys::settings_ack(host, box.config().box.name);
};

TEST_F(InstanceSettings, AreSetAndUnsetAndKeepAnyBytesButNul) {
  std::string bytes;
  for (int byte = 1; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_THAT(must(read()).variables, IsEmpty());
  must(change({{"GONE", "1"}, {"BYTES", bytes}}));
  must(change({{"EMPTY", ""}}, {"GONE", "NEVER_SET"}));
  const Variables expected{{"BYTES", bytes}, {"EMPTY", ""}};
  EXPECT_EQ(must(read()).variables, expected);
  must(render());
  EXPECT_EQ(must(parse_env_file(must(read_file(file)), "config.env")), expected);
}

TEST_F(InstanceSettings, ThatAreMalformedOrTooLargeAreRefusedWithoutQuotingAValue) {
  const std::string large(size_t{120} << 10U, 'x');
  for (const Variables& set : std::vector<Variables>{
           {{"", "hunter2"}},
           {{"A=hunter2", ""}},
           {{"A", std::string("hunter2\0", 8)}},
           {{"A", large + large}},
           {{"A", large}, {"B", large}, {"C", large}, {"D", large}, {"E", large}},
       }) {
    const Error error = error_in(change(set));
    EXPECT_EQ(error.code, Code::invalid);
    EXPECT_THAT(error.str(), Not(HasSubstr("hunter2")));
  }
  EXPECT_FALSE(must(get_bytes(box.context(), keys::settings(host))));
}

TEST_F(InstanceSettings, AreNotReadableInTheStore) {
  must(change({{"PASSWORD", "hunter2"}}));
  must(render(MoveId::random()));
  for (const std::string& bytes : {stored(keys::settings(host)), stored(ack)}) {
    for (const std::string& secret :
         {std::string("PASSWORD"), std::string("hunter2"), sha256(must(read_file(file))).str()}) {
      EXPECT_THAT(bytes, Not(HasSubstr(secret)));
    }
  }
}

TEST_F(InstanceSettings, OfAnotherIncarnationCountAsNone) {
  must(change({{"OLD", "1"}}));
  life = Incarnation::random();
  EXPECT_THAT(must(read()).variables, IsEmpty());
  must(change({{"NEW", "1"}}));
  EXPECT_EQ(must(read()).variables, (Variables{{"NEW", "1"}}));
}

TEST_F(InstanceSettings, ThatAreForgedDamagedOrAnotherHostsAreReportedAndNeverOverwritten) {
  const HostName other = must(HostName::parse("other.example"));
  must(box.context().call(hooks::settings_change, {other, life, {{"A", "1"}}}));
  must(change({{"A", "1"}}));
  const ObjectAddress address = keys::settings(host);
  std::string damaged = stored(address);
  const std::string body = must(box.key().open_envelope("settings", damaged));
  damaged.back() = static_cast<char>(~damaged.back());
  for (const std::string& bytes :
       {damaged, stored(keys::settings(other)), box.key().encrypt(body),
        box.key().close_envelope("seal", body), Key::generate().close_envelope("settings", body)}) {
    must(put_bytes(box.context(), address, bytes));
    for (const Error& error : {error_in(read()), error_in(change({{"B", "2"}})), error_in(render())}) {
      EXPECT_EQ(error.code, Code::corrupt);
      EXPECT_THAT(error.reason, HasSubstr(address.key));
    }
    EXPECT_TRUE(stored(address) == bytes);
    EXPECT_FALSE(must(is_present(file)));
  }
}

TEST_F(InstanceSettings, ChangedByManyProcessesAtOnceAreAllKept) {
  EXPECT_EQ(finished_in_processes(8, [&](int index) { must(change({{text("V{}", index), "1"}})); }), 8);
  EXPECT_EQ(must(read()).variables.size(), 8U);
}

TEST_F(InstanceSettings, ThatAreAbsentRenderAsAnEmptyPrivateFileWithNoAcknowledgement) {
  must(render());
  EXPECT_EQ(must(read_file(file)), "");
  EXPECT_EQ(must(inspect(file))->st_mode & ALLPERMS, private_file);
  EXPECT_FALSE(must(get_bytes(box.context(), ack)));
}

TEST_F(InstanceSettings, ThatAreAlreadyRightAreLeftUntouched) {
  const MoveId move = MoveId::random();
  must(change({{"A", "1"}}));
  must(render(move));
  const ino_t inode = must(inspect(file))->st_ino;
  const std::string before = stored(keys::settings(host)) + stored(ack);
  must(change({{"A", "1"}}));
  must(render(move, false));
  EXPECT_EQ(must(inspect(file))->st_ino, inode);
  EXPECT_TRUE(stored(keys::settings(host)) + stored(ack) == before);
}

TEST_F(InstanceSettings, AreAcknowledgedAgainForANewValueOrMove) {
  const auto acknowledged = [&] { return must(parse_json(stored(ack))); };
  const MoveId move = MoveId::random();
  must(render(move));
  const Value first = acknowledged();
  EXPECT_EQ(first["move"].as_string(), move.str());
  must(change({{"A", "1"}}));
  must(render(move));
  EXPECT_NE(acknowledged()["digest"].as_string(), first["digest"].as_string());
  const MoveId next = MoveId::random();
  must(render(next));
  EXPECT_EQ(acknowledged()["move"].as_string(), next.str());
}

TEST_F(InstanceSettings, ReplaceADifferentFileOnlyWhenAllowed) {
  must(write_durably(file, "LOCAL=1\n"));
  EXPECT_EQ(error_in(render(MoveId::random(), false)).code, Code::conflict);
  EXPECT_EQ(must(read_file(file)), "LOCAL=1\n");
  EXPECT_FALSE(must(get_bytes(box.context(), ack)));
  EXPECT_EQ(error_in(render()).code, Code::corrupt)
      << "with nothing in the store, the file may be the last copy";
  must(change({{"A", "1"}}));
  must(render());
  EXPECT_EQ(must(read_file(file)), render_env_file({{"A", "1"}}));
}

TEST_F(InstanceSettings, StayRenderedThroughAStoreOutage) {
  must(change({{"A", "1"}}));
  must(render());
  const std::string before = must(read_file(file));
  must(rename_durably(box.store_dir(), box.scratch() / "away"));
  EXPECT_EQ(error_in(render()).outcome, Outcome::wait);
  EXPECT_EQ(must(read_file(file)), before);
}

}  // namespace
}  // namespace rehome::testing
