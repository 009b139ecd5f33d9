#include "plugins/lib/role/move_memory.h"

#include <gtest/gtest.h>

#include <future>

#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

TEST(MoveMemory, OneThreadAtATimeHasAHostsLock) {
  MoveMemory<int> memory;
  const HostName host = must(HostName::parse("a.example"));
  const auto on_another_thread = [&](const HostName& wanted) {
    return std::async(std::launch::async,
                      [&] {
                        const auto lock = memory.try_lock(wanted);
                        return lock ? Outcome::ok : lock.error().outcome;
                      })
        .get();
  };
  {
    const auto lock = must(memory.try_lock(host));
    EXPECT_TRUE(memory.try_lock(host));
    EXPECT_EQ(on_another_thread(host), Outcome::wait);
    EXPECT_EQ(on_another_thread(must(HostName::parse("b.example"))), Outcome::ok);
  }
  EXPECT_EQ(on_another_thread(host), Outcome::ok);
}

}  // namespace
}  // namespace rehome::testing
