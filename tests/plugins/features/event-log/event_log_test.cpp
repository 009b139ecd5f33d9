#include "sdk/cpp/hooks/observers.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

Event some_event() {
  return {must(HostName::parse("shop.example")),
          Incarnation::random(),
          7,
          MoveId::random(),
          Step::start,
          State::none,
          State::stopping,
          "ops",
          Time::now()};
}

TEST(EventLog, KeepsAnEventOnceHoweverOftenItHearsOfIt) {
  TestBox box;
  const Event event = some_event();
  const ObjectAddress address = keys::event(event.host, event.revision);
  must(box.context().call(hooks::log_event, event));
  const std::string first = must(get_bytes(box.context(), address)).value().bytes;
  EXPECT_TRUE(encode(must(from_document<Event>(first, address.key))) == encode(event));
  must(box.context().call(hooks::log_event, event));
  EXPECT_EQ(must(get_bytes(box.context(), address)).value().bytes, first);
}

TEST(EventLog, WaitsOutAStoreOutage) {
  TestBox box;
  must(rename_durably(box.store_dir(), box.scratch() / "away"));
  EXPECT_EQ(error_in(box.context().call(hooks::log_event, some_event())).outcome, Outcome::wait);
}

}  // namespace
}  // namespace rehome::testing
