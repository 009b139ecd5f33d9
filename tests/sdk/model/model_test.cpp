#include <set>

#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/box/parking.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/lease.h"
#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"
#include "tests/kit/watched_context.h"

namespace rehome::testing {
namespace {

const HostName host = must(HostName::parse("acme.example.com"));
const ObjectAddress counter{"", "counter"};

Result<std::optional<std::string>> append_x(const std::optional<std::string>& bytes) {
  return bytes.value_or("") + "x";
}

Failure timed_out() { return Failure(Error{Outcome::unknown, Code::unavailable, "it timed out"}); }

// Holds back the first put, which lands only when the test says so.
class LatePut : public WatchedContext {
 public:
  LatePut(Context& inner, bool lands_at_once)
      : WatchedContext(inner), real_(inner), lands_at_once_(lands_at_once) {}

  Result<Value> invoke(const char* hook, const Value& args, const Streams& streams) override {
    if (std::string_view(hook) != "store.put" || puts_++ > 0) return real_.invoke(hook, args, streams);
    args_ = args;
    bytes_.resize(100);
    bytes_.resize(must(streams.read(bytes_)));
    if (lands_at_once_) must(land());
    return timed_out();
  }
  Result<Value> land() { return real_.invoke("store.put", args_, Streams::from(bytes_)); }
  int puts() const { return puts_; }

 private:
  Context& real_;
  bool lands_at_once_;
  int puts_ = 0;
  Value args_;
  std::string bytes_;
};

TEST(Swap, AWriteThatLandedUnansweredIsReadBackAndNotRepeated) {
  TestBox box;
  LatePut store(box.context(), true);
  must(swap_bytes(store, counter, append_x));
  EXPECT_EQ(store.puts(), 1);
  EXPECT_EQ(must(get_bytes(store, counter))->bytes, "x");
}

TEST(Swap, AWriteThatTimedOutIsSettledByAnotherSwapAndCannotLandLater) {
  TestBox box;
  must(swap_bytes(box.context(), counter, append_x));
  LatePut store(box.context(), false);
  must(swap_bytes(store, counter, append_x));
  EXPECT_EQ(error_in(store.land()).code, Code::conflict);
  EXPECT_EQ(must(get_bytes(store, counter))->bytes, "xx");
}

TEST(Swap, AWriterThatChangesItsMindIsNotToldThatNothingWasWritten) {
  TestBox box;
  LatePut store(box.context(), false);
  const auto only_once = [&](const std::optional<std::string>& bytes) {
    return store.puts() == 0 ? append_x(bytes) : std::nullopt;
  };
  EXPECT_EQ(error_in(swap_bytes(store, counter, only_once)).outcome, Outcome::unknown);
  EXPECT_TRUE(store.land());
}

TEST(Lease, ATombstoneThatWasRuledOutCannotLandLate) {
  TestBox box;
  const LeaseSlot slot(box.context(), box.config().box, host);
  const MoveId move = MoveId::random();
  must(slot.take(DiskId::random()));
  const std::optional<StoredBytes> before = must(get_bytes(box.context(), slot.address()));
  must(slot.rule_out_tombstone(move));
  EXPECT_EQ(error_in(put_over(box.context(), slot.address(), before, "late")).code, Code::conflict);
  EXPECT_EQ(must(slot.read()).state, LeaseState::taken);
}

TEST(Swap, AWriteThatCannotBeSettledHasAnUnknownOutcome) {
  TestBox box;
  WatchedContext store(box.context(), [](std::string_view hook, const Value&) -> Status {
    return hook == "store.put" ? Status(waiting(Code::unavailable, "it is down")) : Status();
  });
  EXPECT_EQ(error_in(swap_bytes(store, counter, append_x)).outcome, Outcome::unknown);
}

TEST(Swap, AnUnreadableOrNewerObjectIsNamedAndNeverOverwritten) {
  TestBox box;
  for (const char* bytes : {"{", "[]", R"({"format": 2})", R"({"format": 1, "host": "a/b"})"}) {
    must(put_bytes(box.context(), counter, bytes));
    const Error error = error_in(swap_object<Lease>(
        box.context(), counter, [](const auto&) { return Result<std::optional<Lease>>(Lease{host}); }));
    EXPECT_EQ(error.code, Code::corrupt);
    EXPECT_TRUE(error.reason.starts_with("counter is unreadable"));
    EXPECT_EQ(must(get_bytes(box.context(), counter))->bytes, bytes);
  }
}

TEST(Lease, NobodyTakesATombstoneAndOnlyItsMoveLiftsIt) {
  TestBox box;
  const LeaseSlot slot(box.context(), box.config().box, host);
  const DiskId disk = DiskId::random();
  const MoveId move = MoveId::random();
  must(slot.take(disk));
  must(slot.set_tombstone(move));
  must(slot.give_up(disk));
  must(slot.lift_tombstone(MoveId::random()));
  EXPECT_EQ(error_in(slot.take(disk)).code, Code::conflict);
  must(slot.lift_tombstone(move));
  must(slot.take(disk));
  EXPECT_EQ(must(slot.read()).disk, disk);
}

TEST(Parking, NeverReplacesWhatWasParkedBefore) {
  TestBox box;
  const Disk disk(box.config().box.data_dir);
  const Instance instance = disk.locate(host, {});
  const Parking parking(box.context(), disk, instance, "why");
  for (const char* content : {"first", "second"}) {
    must(write_durably(instance.dir / "file", content));
    must(parking.park_all());
  }
  EXPECT_FALSE(must(is_present(instance.dir)));
  EXPECT_EQ(must(read_file(disk.root() / "parked/acme.example.com/why/data/file")), "first");
  EXPECT_EQ(must(read_file(disk.root() / "parked/acme.example.com/why/data.2/file")), "second");
}

TEST(Names, CaseAndATrailingDotMakeNoOtherHostAndNoNameCanEscapeAPath) {
  EXPECT_EQ(must(HostName::parse("ACME.Example.com.")), host);
  for (const char* bad : {"", ".", "..", "../x", "a/b", "a..b", ".a", "-a", "a b", "caf\xc3\xa9"}) {
    EXPECT_FALSE(HostName::parse(bad)) << bad;
  }
  for (const char* bad : {"", "..", "a/b", ".a"}) EXPECT_FALSE(BoxName::parse(bad)) << bad;
}

TEST(Catalogue, HasEachHookOnceAndAHookForEachLandingItem) {
  std::set<std::string> names;
  for (const CataloguedHook& hook : catalogue()) EXPECT_TRUE(names.insert(hook.name).second) << hook.name;
  for (size_t i = 0; i < landing_items.size(); ++i) {
    EXPECT_EQ(hooks::all_landing_items.at(i)->name, text("landing.{}", landing_items.at(i)->id));
    EXPECT_TRUE(names.contains(hooks::all_landing_items.at(i)->name));
  }
}

TEST(PlainCalls, RemoveWhatAnInterruptedTestOfTheSameSeriesLeft) {
  TestBox box;
  WatchedContext breaking(box.context(), [](std::string_view hook, const Value&) {
    return hook == hooks::store_remove.name ? Status(timed_out()) : Status();
  });
  EXPECT_FALSE(try_plain_calls(breaking, "", "one"));
  EXPECT_FALSE(try_plain_calls(breaking, "", "two"));

  must(try_plain_calls(box.context(), "", "one"));
  const Listing left = must(box.context().call(hooks::store_list, {"", "probes/"}));
  ASSERT_EQ(left.objects.size(), 1U);
  EXPECT_TRUE(left.objects.front().key.starts_with("probes/two."));
}

}  // namespace
}  // namespace rehome::testing
