#include "tests/plugins/stores/store_suite.h"

#include <future>
#include <set>
#include <thread>

#include "core/host/wiring.h"
#include "tests/plugins/processes.h"

namespace rehome::testing {

StoreFixture::StoreFixture(OpenStore open) : store(open(scratch)), box(store.yaml) {
  must(box.context().call(hooks::store_prepare, {store.url}));
}

Result<ObjectVersion> StoreFixture::put(const std::string& key, std::string_view bytes,
                                        PutCondition condition, const std::string& version) {
  return box.context().call(hooks::store_put, {store.url, key, condition, version}, Streams::from(bytes));
}

Result<std::optional<StoredBytes>> StoreFixture::get(const std::string& key) {
  return get_bytes(box.context(), {store.url, key});
}

Result<Listing> StoreFixture::list(const std::string& prefix) {
  return box.context().call(hooks::store_list, {store.url, prefix});
}

Result<Nothing> StoreFixture::remove(const std::string& key) {
  return box.context().call(hooks::store_remove, {store.url, key});
}

Result<ObjectVersion> StoreFixture::wait(const std::string& key, const std::string& version,
                                         Duration timeout) {
  return box.context().call(hooks::store_wait, {store.url, key, version, timeout});
}

std::vector<std::string> StoreFixture::keys_below(const std::string& prefix) {
  std::vector<std::string> keys;
  for (const ListedObject& object : must(list(prefix)).objects) keys.push_back(object.key);
  return keys;
}

namespace {

using Keys = std::vector<std::string>;
constexpr size_t mebibyte = size_t{1} << 20U;

void increment(Context& context, const ObjectAddress& counter, int times) {
  const auto add_one = [](const std::optional<std::string>& present) {
    return std::optional(std::to_string(std::stoi(present.value_or("0")) + 1));
  };
  for (int done = 0; done < times; ++done) must(swap_bytes(context, counter, add_one));
}

TEST_P(StoreContract, AnObjectOfAnySizeComesBackWithItsBytesAndVersion) {
  for (const size_t size : {size_t{0}, size_t{1}, mebibyte / 4, mebibyte / 4 + 1, 4 * mebibyte}) {
    const std::string bytes = random_bytes(size);
    const std::string version = must(put("a/b/object", bytes)).version;
    const StoredBytes got = must(get("a/b/object")).value();
    EXPECT_TRUE(got.bytes == bytes) << size;
    EXPECT_FALSE(version.empty());
    EXPECT_EQ(got.version, version);
    EXPECT_EQ(must(wait("a/b/object", "", 0ms)).version, version);
    must(put("a/b/object", "next", PutCondition::if_match, version));
  }
}

TEST_P(StoreContract, AnAbsentObjectIsNotFoundAndRemovingItIsOk) {
  must(put("folder/object", "bytes"));
  for (const char* key : {"absent", "absent/below", "folder", "folder/object/below"}) {
    EXPECT_FALSE(must(get(key))) << key;
    must(remove(key));
  }
  EXPECT_EQ(keys_below(""), Keys{"folder/object"});
  must(remove("folder/object"));
  EXPECT_FALSE(must(get("folder/object")));
}

TEST_P(StoreContract, PreparingAgainLeavesTheObjects) {
  must(put("object", "bytes"));
  must(box.context().call(hooks::store_prepare, {store.url}));
  EXPECT_EQ(must(get("object"))->bytes, "bytes");
}

TEST_P(StoreContract, APutWhoseConditionFailsIsAConflictAndChangesNothing) {
  const std::string first = must(put("object", "first", PutCondition::if_absent)).version;
  EXPECT_EQ(error_in(put("object", "lost", PutCondition::if_absent)).code, Code::conflict);
  must(put("object", "second", PutCondition::if_match, first));
  EXPECT_EQ(error_in(put("object", "lost", PutCondition::if_match, first)).code, Code::conflict);
  EXPECT_EQ(error_in(put("absent", "lost", PutCondition::if_match, first)).code, Code::conflict);
  EXPECT_EQ(error_in(put("absent", "lost", PutCondition::if_match, "")).code, Code::conflict);
  EXPECT_EQ(must(get("object"))->bytes, "second");
  EXPECT_EQ(keys_below(""), Keys{"object"});
}

TEST_P(StoreContract, VersionsAndStampsDifferAfterEveryQuickRewriteOfTheSameSize) {
  for (const size_t size : {size_t{8}, mebibyte / 2}) {
    std::set<std::string> versions;
    std::set<std::string> stamps;
    for (char fill = 'a'; fill <= 'z'; ++fill) {
      versions.insert(must(put("object", std::string(size, fill))).version);
      stamps.insert(must(list("")).objects.at(0).stamp);
    }
    EXPECT_EQ(versions.size(), 26U);
    EXPECT_EQ(stamps.size(), 26U);
  }
}

TEST_P(StoreContract, AListingHasEveryDepthInTheOrderOfKeys) {
  for (const char* key : {"b", "a/z", "a/b/c", "a.b", "a-b/c", "ab/c"}) must(put(key, key));
  EXPECT_EQ(keys_below(""), (Keys{"a-b/c", "a.b", "a/b/c", "a/z", "ab/c", "b"}));
  EXPECT_EQ(keys_below("a/"), (Keys{"a/b/c", "a/z"}));
  EXPECT_EQ(keys_below("none/"), Keys{});
  EXPECT_EQ(must(list("a/b/")).objects.at(0).size, 5);
  EXPECT_EQ(error_in(list("a")).code, Code::invalid);
}

TEST_P(StoreContract, AListingOf2500KeysIsWholeAndInOrder) {
  constexpr size_t writers = 4;
  Keys keys;
  for (int index = 0; index < 2500; ++index)
    keys.push_back(text("many/{:02}/{:02}", index / 100, index % 100));
  std::vector<std::future<void>> threads;
  for (size_t first = 0; first < writers; ++first) {
    threads.push_back(std::async(std::launch::async, [&, first] {
      for (size_t index = first; index < keys.size(); index += writers) must(put(keys[index], "x"));
    }));
  }
  for (auto& thread : threads) thread.get();
  EXPECT_TRUE(keys_below("many/") == keys);
}

TEST_P(StoreContract, AProbeFindsTheConditionsSoundAndLeavesNothing) {
  EXPECT_EQ(must(box.context().call(hooks::store_probe, {store.url})).broken_conditions, Keys{});
  EXPECT_EQ(keys_below(""), Keys{});
}

TEST_P(StoreContract, MalformedKeysAreRefused) {
  for (const std::string& key : Keys{"", "/a", "a/", "a//b", "..", "../a", "a/../b", "a/./b", ".hidden",
                                     "a b", std::string("a\0b", 3), std::string(2000, 'a')}) {
    EXPECT_EQ(error_in(put(key, "bytes")).code, Code::invalid) << key;
    EXPECT_EQ(error_in(get(key)).code, Code::invalid) << key;
    EXPECT_EQ(error_in(remove(key)).code, Code::invalid) << key;
    EXPECT_EQ(error_in(list(key + "/")).code, Code::invalid) << key;
    EXPECT_EQ(error_in(wait(key, "", 0ms)).code, Code::invalid) << key;
  }
}

TEST_P(StoreContract, APutWhoseInputFailsLeavesTheOldObject) {
  must(put("object", "old"));
  int reads = 0;
  const Streams breaking{.read = [&](std::span<char> buffer) -> Result<size_t> {
    if (++reads > 1) return failure(Code::other, "the input broke");
    return buffer.size();
  }};
  EXPECT_FALSE(box.context().call(hooks::store_put, {store.url, "object"}, breaking));
  EXPECT_EQ(must(get("object"))->bytes, "old");
}

TEST_P(StoreContract, SixteenProcessesLoseNoIncrementOfOneCounter) {
  const auto count = [&](int) {
    Wiring wiring(box.config());
    Task task(wiring);
    increment(task, {store.url, "counters/shared"}, 10);
  };
  EXPECT_EQ(finished_in_processes(16, count), 16);
  EXPECT_EQ(must(get("counters/shared"))->bytes, "160");
}

TEST_P(StoreContract, ThreadsLoseNoIncrementOfOneCounter) {
  std::vector<std::future<void>> threads(8);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] { increment(box.context(), {store.url, "counter"}, 10); });
  }
  for (auto& thread : threads) thread.get();
  EXPECT_EQ(must(get("counter"))->bytes, "80");
}

TEST_P(StoreContract, AReaderNeverSeesPartOfAnObject) {
  must(put("object", std::string(mebibyte, 'a')));
  std::future<void> writer = std::async(std::launch::async, [&] {
    for (char fill = 'b'; fill <= 'z'; ++fill) must(put("object", std::string(mebibyte, fill)));
  });
  do {
    const std::string bytes = must(get("object")).value().bytes;
    ASSERT_TRUE(bytes == std::string(mebibyte, bytes.at(0)));
  } while (writer.wait_for(0ms) != std::future_status::ready);
  writer.get();
}

TEST_P(StoreContract, RemovingNeighboursNeverFailsOrLosesAPut) {
  const auto churn = [&](const std::string& key) {
    for (int turn = 0; turn < 100; ++turn) {
      must(put(key, "bytes", PutCondition::if_absent));
      EXPECT_TRUE(must(get(key)));
      must(list("a/"));
      must(remove(key));
    }
  };
  std::vector<std::future<void>> threads;
  for (const char* key : {"a/b/c/one", "a/b/c/two", "a/b/three"}) {
    threads.push_back(std::async(std::launch::async, churn, key));
  }
  for (auto& thread : threads) thread.get();
  EXPECT_EQ(keys_below(""), Keys{});
}

TEST_P(StoreContract, AWaitEndsAtItsTimeoutWithTheSameVersion) {
  const std::string version = must(put("object", "bytes")).version;
  const Deadline earliest(50ms);
  EXPECT_EQ(must(wait("object", version, 60ms)).version, version);
  EXPECT_TRUE(earliest.passed());
  EXPECT_EQ(must(wait("absent", "", 1ms)).version, "");
}

TEST_P(StoreContract, AWaitHearsOfACreationAChangeAndARemoval) {
  std::string version;
  for (const std::string bytes : {"created", "changed", ""}) {
    auto waiter =
        std::async(std::launch::async, [&, version] { return must(wait("a/b/object", version, 1h)); });
    ASSERT_EQ(waiter.wait_for(20ms), std::future_status::timeout);
    if (bytes.empty()) must(remove("a/b/object"));
    version = bytes.empty() ? "" : must(put("a/b/object", bytes)).version;
    EXPECT_EQ(waiter.get().version, version);
  }
}

TEST_P(StoreContract, AWaitGivesTheBytesOfAVersionThatDiffersAndOfNoOther) {
  const std::string old = must(put("object", "old")).version;
  const std::string present = must(put("object", "new")).version;
  for (const std::string& known : {old, present}) {
    std::string bytes;
    const WaitRequest request{store.url, "object", known, 1ms};
    EXPECT_EQ(must(box.context().call(hooks::store_wait, request, Streams::into(bytes, 100))).version,
              present);
    EXPECT_EQ(bytes, known == old ? "new" : "");
  }
}

TEST_P(StoreContract, ACancelledWaitReturnsPromptly) {
  Wiring wiring(box.config());
  const std::stop_source stop;
  Task task(wiring, stop.get_token());
  auto waiter = std::async(std::launch::async, [&] {
    return task.call(hooks::store_wait, {store.url, "object", "", 1h});
  });
  ASSERT_EQ(waiter.wait_for(50ms), std::future_status::timeout);
  stop.request_stop();
  EXPECT_EQ(waiter.wait_for(700ms), std::future_status::ready);
  EXPECT_EQ(error_in(waiter.get()).code, Code::cancelled);
}

}  // namespace
}  // namespace rehome::testing
