#include "plugins/standby/snapshot.h"

#include <gtest/gtest.h>

namespace rehome::standby {
namespace {

TEST(BusyDatabases, AreTriedWithoutTheLockAtEveryTenthCopy) {
  const HostName host = HostName::parse("shop.example").value();
  BusyDatabases busy;
  for (int copy = 1; copy <= 20; ++copy) {
    busy.set(host, {"app.db"});
    EXPECT_EQ(busy.of(host).empty(), copy % 10 == 0) << copy;
  }
}

}  // namespace
}  // namespace rehome::standby
