#include "plugins/lib/transfer/segments.h"

#include <gmock/gmock.h>

#include "sdk/internal/os/process.h"
#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"
#include "tests/kit/watched_context.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;
using Plaintexts = std::vector<std::string>;

std::string output_of(std::vector<std::string> arguments, std::string input) {
  const Finished finished = must(run_command({.arguments = std::move(arguments), .input = std::move(input)}));
  if (finished.exit_status != 0) throw std::runtime_error(finished.errors);
  return finished.output;
}

class SegmentsTest : public ::testing::Test {
 protected:
  Result<std::vector<Segment>> send(Context& context, const Plaintexts& plaintexts) {
    SegmentSender sender(context, box.key(), "", "lane/files-", ".tar");
    for (const std::string& plaintext : plaintexts) TRY(sender.send(plaintext));
    return sender.finish();
  }

  Status receive(Context& context, const std::vector<Segment>& segments) {
    received.clear();
    return receive_segments(context, box.key(), "", segments, [&](std::string_view plaintext) {
      received.emplace_back(plaintext);
      return Status();
    });
  }

  std::string stored(const Segment& segment) {
    return must(get_bytes(box.context(), {"", segment.key}))->bytes;
  }

  Segment store(const std::string& bytes, const std::string& key = "made") {
    must(put_bytes(box.context(), {"", key}, bytes));
    return {key, std::ssize(bytes), sha256(bytes)};
  }

  std::string refusal_of(const std::vector<Segment>& segments) {
    const Error error = error_in(receive(box.context(), segments));
    EXPECT_EQ(error.code, Code::corrupt);
    EXPECT_EQ(error.outcome, Outcome::fail);
    return error.reason;
  }

  TestBox box;
  Plaintexts received;
};

TEST_F(SegmentsTest, SegmentsOfEverySizeArriveInTheOrderSent) {
  Plaintexts plaintexts{random_bytes(segment_limit), "", std::string(segment_target, 'a')};
  for (int i = 0; i < 10; ++i) plaintexts.push_back(std::to_string(i));
  const std::vector<Segment> segments = must(send(box.context(), plaintexts));
  EXPECT_EQ(segments.front().key, "lane/files-000001.tar.zst.age");
  EXPECT_EQ(segments.back().key, "lane/files-000013.tar.zst.age");
  EXPECT_LT(segments[2].size, 1000);
  must(receive(box.context(), segments));
  EXPECT_TRUE(received == plaintexts);
}

TEST_F(SegmentsTest, StockToolsOpenASegment) {
  const Segment segment = must(send(box.context(), {"content"})).front();
  const std::string packed = output_of({"age", "-d", "-i", box.scratch() / "key.txt"}, stored(segment));
  EXPECT_EQ(output_of({"zstd", "-d"}, packed), "content");
}

TEST_F(SegmentsTest, StockToolsCanWriteASegment) {
  const std::string packed = output_of({"zstd"}, "two ") + output_of({"zstd"}, "frames");
  must(receive(box.context(), {store(output_of({"age", "-r", box.key().recipient()}, packed))}));
  EXPECT_EQ(received, Plaintexts{"two frames"});
}

TEST_F(SegmentsTest, NothingIsUsedFromASpoiledSegmentOn) {
  const std::vector<Segment> segments = must(send(box.context(), {"one", "two", "three"}));
  const std::string whole = stored(segments[1]);
  std::string flipped = whole;
  flipped.back() = static_cast<char>(flipped.back() ^ 1);
  for (const std::string& spoiled :
       {flipped, whole.substr(0, whole.size() - 1), whole + "x", stored(segments[0])}) {
    store(spoiled, segments[1].key);
    EXPECT_THAT(refusal_of(segments), HasSubstr(segments[1].key));
    EXPECT_EQ(received, Plaintexts{"one"});
  }
  must(box.context().call(hooks::store_remove, {"", segments[1].key}));
  EXPECT_THAT(refusal_of(segments), HasSubstr("missing"));
}

TEST_F(SegmentsTest, ASegmentForAnotherKeyIsNamedAsSuch) {
  EXPECT_THAT(refusal_of({store(Key::generate().encrypt(output_of({"zstd"}, "x")))}),
              HasSubstr("another key"));
}

TEST_F(SegmentsTest, NoSegmentIsLargerThanTheLimit) {
  const std::string large(segment_limit + 1, 'a');
  EXPECT_EQ(error_in(send(box.context(), {large})).code, Code::invalid);
  EXPECT_THAT(refusal_of({store(box.key().encrypt(output_of({"zstd"}, large)))}), HasSubstr("zstd"));
  EXPECT_THAT(refusal_of({{"made", int64_t{1} << 40U, {}}}), HasSubstr("larger"));
  EXPECT_THAT(refusal_of({{"made", -1, {}}}), HasSubstr("larger"));
}

TEST_F(SegmentsTest, TroubleWithTheStoreWaitsAndStopsTheSenderEarly) {
  const std::vector<Segment> segments = must(send(box.context(), {"one"}));
  std::atomic<int> calls = 0;
  WatchedContext outage(box.context(), [&](std::string_view, const Value&) -> Status {
    ++calls;
    return waiting(Code::unavailable, "the store is away");
  });
  EXPECT_EQ(error_in(send(outage, Plaintexts(100, "x"))).code, Code::unavailable);
  EXPECT_LE(calls, 3);
  EXPECT_EQ(error_in(send(outage, {"the last"})).code, Code::unavailable);
  EXPECT_EQ(error_in(receive(outage, segments)).outcome, Outcome::wait);
}

TEST_F(SegmentsTest, CancelledWorkSendsAndReceivesNoMore) {
  const std::vector<Segment> segments = must(send(box.context(), {"one"}));
  WatchedContext cancelled(box.context());
  cancelled.cancel();
  EXPECT_EQ(error_in(send(cancelled, {"one"})).code, Code::cancelled);
  EXPECT_EQ(error_in(receive(cancelled, segments)).code, Code::cancelled);
  EXPECT_TRUE(received.empty());
}

}  // namespace
}  // namespace rehome::testing
