#include "plugins/features/standby/snapshot.h"

#include <gtest/gtest.h>

namespace rehome::standby {
namespace {

TEST(BusyDatabases, AreTriedWithoutTheLockAtEveryTenthCopy) {
  const HostName host = HostName::parse("shop.example").value();
  BusyDatabases busy;
  for (int copy = 1; copy <= 20; ++copy) {
    busy.set(host, {"app.db"});
    EXPECT_EQ(busy.is_try_due(host), copy % 10 == 0) << copy;
    EXPECT_EQ(busy.of(host).empty(), copy % 10 == 0) << copy;
  }
  for (int copy = 1; copy <= 10; ++copy) {
    busy.set(host, {});
    EXPECT_FALSE(busy.is_try_due(host)) << copy;
    EXPECT_TRUE(busy.of(host).empty());
  }
}

}  // namespace
}  // namespace rehome::standby
