// The contract of the store hooks, as tests that any store plugin can be run through. Add store_suite.cpp
// to the plugin's test program, and say:
//
//   INSTANTIATE_TEST_SUITE_P(MyStore, StoreContract, ::testing::Values(open_my_store));
#pragma once

#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {

struct StoreUnderTest {
  std::string yaml;              // Wires `store` to the plugin.
  std::string url;               // A new store for this test, not yet prepared.
  std::shared_ptr<void> server;  // Kept alive for as long as the test runs.
};

using OpenStore = StoreUnderTest (*)(const ScratchDir& scratch);

// Prepares one store, and has a shorthand for each of its hooks.
class StoreFixture : public ::testing::Test {
 protected:
  explicit StoreFixture(OpenStore open);

  Result<ObjectVersion> put(const std::string& key, std::string_view bytes,
                            PutCondition condition = PutCondition::always, const std::string& version = "");
  Result<std::optional<StoredBytes>> get(const std::string& key);
  Result<Listing> list(const std::string& prefix);
  Result<Nothing> remove(const std::string& key);
  Result<ObjectVersion> wait(const std::string& key, const std::string& version, Duration timeout);
  std::vector<std::string> keys_below(const std::string& prefix);

  ScratchDir scratch;
  StoreUnderTest store;
  TestBox box;
};

class StoreContract : public ::testing::WithParamInterface<OpenStore>, public StoreFixture {
 protected:
  StoreContract() : StoreFixture(GetParam()) {}
};

}  // namespace rehome::testing
