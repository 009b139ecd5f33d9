// The contract of the store hooks, which sdk/cpp/hooks/store.h states. Each check begins with an empty store.
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <set>

#include "core/tools/contracts/lone_box.h"
#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/store/objects.h"

namespace rehome::contracts {
namespace {

using Keys = std::vector<std::string>;
constexpr size_t mebibyte = size_t{1} << 20U;

// A shorthand for each store hook. Many threads may use it. Each call that returns counts as progress.
class StoreClient {
 public:
  StoreClient(Trial& trial, const Config& config) : trial_(trial), box_(config) {}

  Trial& trial() { return trial_; }
  BoxHooks& box() { return box_; }

  template <class Args, class Answer>
  Result<Answer> call(const Hook<Args, Answer>& hook, const std::type_identity_t<Args>& args,
                      const Streams& streams = {}) {
    Result<Answer> answer = ask(box_.task(), hook, args, streams);
    note_progress();
    return answer;
  }
  void note_progress() {
    const Lock lock(mutex_);
    trial_.announce(trial_.step, 3 * trial_.plan.limit);
  }

  Result<std::string> put(const std::string& key, std::string_view bytes,
                          PutCondition condition = PutCondition::always, const std::string& version = "") {
    return TRY(call(hooks::store_put, {"", key, condition, version}, Streams::from(bytes))).version;
  }
  Result<StoredBytes> get(const std::string& key) {
    StoredBytes got;
    got.version = TRY(call(hooks::store_get, {"", key}, Streams::into(got.bytes, 8 * mebibyte))).version;
    return got;
  }
  Result<Listing> list(const std::string& prefix) { return call(hooks::store_list, {"", prefix}); }
  Result<Nothing> remove(const std::string& key) { return call(hooks::store_remove, {"", key}); }
  Result<std::string> wait(const std::string& key, const std::string& version, Duration timeout) {
    return TRY(call(hooks::store_wait, {"", key, version, timeout})).version;
  }

  Status require_bytes(const std::string& key, std::string_view bytes) {
    const std::string found = TRY(get(key)).bytes;
    return require(found == bytes, "{} holds '{}', and not '{}'", key, escape_controls(found.substr(0, 20)),
                   bytes);
  }
  Status require_keys(const std::string& prefix, const Keys& keys) {
    Keys found;
    for (const ListedObject& object : TRY(list(prefix)).objects) found.push_back(object.key);
    if (keys.size() + found.size() > 20)
      return require(found == keys, "the {} keys listed are not the {} written", found.size(), keys.size());
    return require(found == keys, "the listing of '{}' is [{}], and not [{}]", prefix, join(found),
                   join(keys));
  }
  Result<ListedObject> only_object(const std::string& prefix) {
    const Listing listing = TRY(list(prefix));
    TRY(require(listing.objects.size() == 1, "{} objects are listed, and not one", listing.objects.size()));
    return listing.objects.front();
  }

 private:
  Trial& trial_;
  BoxHooks box_;
  Mutex mutex_;
};

// Runs `work` with each index below `count` on a thread of its own, and returns the first error.
Status in_threads(size_t count, const std::function<Status(size_t)>& work) {
  std::vector<std::future<Status>> threads;
  threads.reserve(count);
  for (size_t i = 0; i < count; ++i) threads.push_back(std::async(std::launch::async, work, i));
  for (std::future<Status>& thread : threads) TRY(thread.get());
  return {};
}

Status objects_of_any_size(StoreClient& store) {
  const std::string key = "a/b/object";
  for (const size_t size : {size_t{0}, size_t{1}, mebibyte / 4, mebibyte / 4 + 1, 4 * mebibyte}) {
    const std::string bytes = random_bytes(size);
    const std::string version = TRY(store.put(key, bytes));
    const StoredBytes got = TRY(store.get(key));
    TRY(require(got.bytes == bytes, "{} bytes were put, and {} other bytes came back", size,
                got.bytes.size()));
    TRY(require(!version.empty(), "store.put gave an empty version"));
    TRY(require(got.version == version, "store.get gave another version than store.put"));
    TRY(require(TRY(store.wait(key, "", 0ms)) == version, "store.wait gave another version than store.put"));
    TRY(store.put(key, "next", PutCondition::if_match, version));
  }
  return {};
}

Status absent_objects(StoreClient& store) {
  TRY(store.put("folder/object", "bytes"));
  for (const char* key : {"absent", "absent/below", "folder", "folder/object/below"}) {
    TRY(require_refusal(store.get(key), Code::not_found, text("store.get of {}", key)));
    TRY(store.remove(key));
  }
  TRY(store.require_keys("", {"folder/object"}));
  TRY(store.remove("folder/object"));
  return require_refusal(store.get("folder/object"), Code::not_found, "store.get of a removed object");
}

Status preparing_again(StoreClient& store) {
  TRY(store.put("object", "bytes"));
  TRY(store.box().task().call_if_wired(hooks::store_prepare, {}));
  return store.require_bytes("object", "bytes");
}

// A store that does not check keys might write outside itself, so only reads are tried until all are refused.
Status malformed_keys(StoreClient& store) {
  const Keys keys{"",
                  "/a",
                  "a/",
                  "a//b",
                  "..",
                  "../a",
                  "a/../b",
                  "a/./b",
                  ".hidden",
                  "a b",
                  std::string("a\0b", 3),
                  std::string(2000, 'a')};
  const auto refused = [](const auto& result, const char* hook, const std::string& key) {
    return require_refusal(result, Code::invalid,
                           text("{} of '{}'", hook, escape_controls(key.substr(0, 20))));
  };
  for (const std::string& key : keys) {
    TRY(refused(store.get(key), "store.get", key));
    TRY(refused(store.list(key + "/"), "store.list", key + "/"));
    TRY(refused(store.wait(key, "", 0ms), "store.wait", key));
  }
  // This key is harmless, and shows whether the other two hooks check theirs.
  TRY(refused(store.put("a b", "bytes"), "store.put", "a b"));
  TRY(refused(store.remove("a b"), "store.remove", "a b"));
  for (const std::string& key : keys) {
    TRY(refused(store.put(key, "bytes"), "store.put", key));
    TRY(refused(store.remove(key), "store.remove", key));
  }
  return {};
}

Status broken_input(StoreClient& store) {
  TRY(store.put("object", "old"));
  int reads = 0;
  const Streams breaking{.read = [&](std::span<char> buffer) -> Result<size_t> {
    if (++reads > 1) return failure(Code::other, "the input broke");
    return buffer.size();
  }};
  TRY(require(!store.call(hooks::store_put, {"", "object"}, breaking), "store.put succeeded"));
  return store.require_bytes("object", "old");
}

Status failed_conditions(StoreClient& store) {
  using enum PutCondition;
  const auto conflicts = [&](const char* key, PutCondition condition, const std::string& version,
                             const char* call) {
    return require_refusal(store.put(key, "lost", condition, version), Code::conflict, call);
  };
  const std::string first = TRY(store.put("object", "first", if_absent));
  TRY(conflicts("object", if_absent, "", "an if_absent write over an object"));
  TRY(store.put("object", "second", if_match, first));
  TRY(conflicts("object", if_match, first, "an if_match write with an old version"));
  TRY(conflicts("absent", if_match, first, "an if_match write to an absent key"));
  TRY(conflicts("absent", if_match, "", "an if_match write with an empty version"));
  TRY(store.require_bytes("object", "second"));
  return store.require_keys("", {"object"});
}

Status quick_rewrites(StoreClient& store) {
  const size_t count = store.trial().thorough ? 26 : 8;
  for (const size_t size : {size_t{8}, mebibyte / 2}) {
    std::set<std::string> versions;
    std::set<std::string> stamps;
    for (size_t i = 0; i < count; ++i) {
      versions.insert(TRY(store.put("object", std::string(size, static_cast<char>('a' + i)))));
      stamps.insert(TRY(store.only_object("")).stamp);
    }
    TRY(require(versions.size() == count, "{} contents had {} versions", count, versions.size()));
    TRY(require(stamps.size() == count, "{} contents had {} stamps in listings", count, stamps.size()));
  }
  return {};
}

Status own_probe(StoreClient& store) {
  if (!store.box().task().is_wired(hooks::store_probe)) {
    store.trial().note = "it has no store.probe, which it can do without";
    return {};
  }
  const Keys broken = TRY(store.call(hooks::store_probe, {})).broken_conditions;
  TRY(require(broken.empty(), "store.probe says that its {}", join(broken, ", and ")));
  return store.require_keys("", {});
}

Status listing_order(StoreClient& store) {
  for (const char* key : {"b", "a/z", "a/b/c", "a.b", "a-b/c", "ab/c"}) TRY(store.put(key, key));
  TRY(store.require_keys("", {"a-b/c", "a.b", "a/b/c", "a/z", "ab/c", "b"}));
  TRY(store.require_keys("a/", {"a/b/c", "a/z"}));
  TRY(store.require_keys("none/", {}));
  const int64_t size = TRY(store.only_object("a/b/")).size;
  TRY(require(size == 5, "an object of 5 bytes is listed with {}", size));
  return require_refusal(store.list("a"), Code::invalid, "store.list of a prefix without a final '/'");
}

Status long_listing(StoreClient& store) {
  constexpr size_t writers = 4;
  const int count = store.trial().thorough ? 2500 : 120;
  if (!store.trial().thorough) store.trial().note = "with 120 keys; --thorough lists 2,500";
  Keys keys;
  for (int i = 0; i < count; ++i) keys.push_back(text("many/{:02}/{:02}", i / 100, i % 100));
  TRY(in_threads(writers, [&](size_t first) -> Status {
    for (size_t i = first; i < keys.size(); i += writers) TRY(store.put(keys[i], "x"));
    return {};
  }));
  return store.require_keys("many/", keys);
}

constexpr int increments_of_each = 10;

Status increment(StoreClient& store, const std::string& key) {
  const auto add_one = [&](const std::optional<std::string>& present) {
    store.note_progress();
    return std::optional(std::to_string(parse_digits(present.value_or("0")).value_or(0) + 1));
  };
  for (int done = 0; done < increments_of_each; ++done)
    TRY(swap_bytes(store.box().task(), {"", key}, add_one));
  return {};
}

Status require_count(StoreClient& store, const std::string& key, size_t writers) {
  const std::string count = TRY(store.get(key)).bytes;
  return require(count == std::to_string(writers * increments_of_each),
                 "{} increments by compare-and-swap came to '{}'", writers * increments_of_each,
                 escape_controls(count.substr(0, 20)));
}

// This process has not started the plugin yet, so no thread of it can hold a lock across the fork.
Status processes_counting(StoreClient& store) {
  const std::string key = "counters/shared";
  const Path complaint = store.trial().plan.root / "complaint";
  std::vector<pid_t> children(store.trial().thorough ? 16 : 4);
  for (pid_t& child : children) {
    child = ::fork();
    if (child != 0) continue;
    const Status counted = increment(store, key);
    if (!counted) std::ignore = write_durably(complaint, counted.error().str());
    ::_exit(counted ? 0 : 1);
  }
  const auto has_failed = [](pid_t child) {
    int status = -1;
    return child < 0 || ::waitpid(child, &status, 0) != child || status != 0;
  };
  if (std::ranges::count_if(children, has_failed) > 0)
    return failure(Code::other, "one of them failed: {}", read_file(complaint).value_or("it crashed"));
  return require_count(store, key, children.size());
}

Status threads_counting(StoreClient& store) {
  constexpr size_t threads = 8;
  TRY(in_threads(threads, [&](size_t) { return increment(store, "counter"); }));
  return require_count(store, "counter", threads);
}

Status reading_while_written(StoreClient& store) {
  TRY(store.put("object", std::string(mebibyte, 'a')));
  const char last = store.trial().thorough ? 'z' : 'h';
  std::future<Status> writer = std::async(std::launch::async, [&]() -> Status {
    for (char fill = 'b'; fill <= last; ++fill) TRY(store.put("object", std::string(mebibyte, fill)));
    return {};
  });
  do {
    const std::string bytes = TRY(store.get("object")).bytes;
    TRY(require(bytes.size() == mebibyte && bytes.find_first_not_of(bytes.front()) == std::string::npos,
                "a reader got a part of an object, or parts of two"));
  } while (writer.wait_for(0ms) != std::future_status::ready);
  return writer.get();
}

Status churning_neighbours(StoreClient& store) {
  const Keys keys{"a/b/c/one", "a/b/c/two", "a/b/three"};
  const int turns = store.trial().thorough ? 100 : 15;
  TRY(in_threads(keys.size(), [&](size_t own) -> Status {
    for (int turn = 0; turn < turns; ++turn) {
      TRY(store.put(keys[own], "bytes", PutCondition::if_absent));
      TRY(store.get(keys[own]));
      TRY(store.list("a/"));
      TRY(store.remove(keys[own]));
    }
    return {};
  }));
  return store.require_keys("", {});
}

Status wait_without_change(StoreClient& store) {
  const std::string version = TRY(store.put("object", "bytes"));
  const Deadline earliest(50ms);
  TRY(require(TRY(store.wait("object", version, 60ms)) == version, "store.wait gave another version"));
  TRY(require(earliest.passed(), "store.wait returned before its timeout"));
  return require(TRY(store.wait("absent", "", 1ms)).empty(), "store.wait gave an absent object a version");
}

// A call of store.wait on a thread of its own, which is cancelled when this object ends.
class Waiter {
 public:
  Waiter(StoreClient& store, const std::string& key, const std::string& version)
      : task_(store.box().wiring(), stop_.get_token()),
        answer_(std::async(std::launch::async, [this, key, version] {
          return ask(task_, hooks::store_wait, {"", key, version, 1h});
        })) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { cancel(); }

  void cancel() { stop_.request_stop(); }
  bool returns_within(Duration time) const { return answer_.wait_for(time) == std::future_status::ready; }
  Result<ObjectVersion> answer() { return answer_.get(); }

 private:
  std::stop_source stop_;
  Task task_;
  std::future<Result<ObjectVersion>> answer_;
};

Status wait_for_changes(StoreClient& store) {
  const std::string key = "a/b/object";
  std::string version;
  for (const std::string change : {"creation", "change", "removal"}) {
    Waiter waiter(store, key, version);
    TRY(require(!waiter.returns_within(20ms), "store.wait returned before the {}", change));
    version = change == "removal" ? "" : TRY(store.put(key, change));
    if (version.empty()) TRY(store.remove(key));
    TRY(require(waiter.returns_within(store.trial().plan.limit), "store.wait missed the {}", change));
    TRY(require(TRY(waiter.answer()).version == version, "store.wait gave a wrong version after the {}",
                change));
  }
  return {};
}

Status bytes_from_wait(StoreClient& store) {
  const std::string old = TRY(store.put("object", "old"));
  const std::string present = TRY(store.put("object", "new"));
  for (const std::string& known : {old, present}) {
    std::string bytes;
    const ObjectVersion seen =
        TRY(store.call(hooks::store_wait, {"", "object", known, 1ms}, Streams::into(bytes, 100)));
    TRY(require(seen.version == present, "store.wait did not give the newest version"));
    TRY(require(bytes.empty() || (known == old && bytes == "new"), "store.wait wrote '{}' to its output",
                escape_controls(bytes)));
    if (known == old && bytes.empty())
      store.trial().note = "store.wait writes no bytes, so each change costs its caller a read";
  }
  return {};
}

Status cancelled_wait(StoreClient& store) {
  const Duration grace = store.trial().thorough ? 700ms : store.trial().plan.limit / 5;
  // The plugin's start is not to count.
  TRY(store.list(""));
  Waiter waiter(store, "object", "");
  TRY(require(!waiter.returns_within(50ms), "store.wait returned although nothing had changed"));
  waiter.cancel();
  TRY(require(waiter.returns_within(grace), "store.wait went on for {}", format_duration(grace)));
  return require_refusal(waiter.answer(), Code::cancelled, "store.wait");
}

struct StoreCheck {
  const char* step;
  const char* advice;
  Status (*run)(StoreClient&);
};

Case store_case(const char* name, std::vector<StoreCheck> checks) {
  const auto run_all = [checks = std::move(checks)](Trial& trial) {
    return on_lone_box(trial, [&](const Config& config) -> Status {
      for (const StoreCheck& check : checks) {
        TRY(with_empty_store(trial, config, [&] {
          trial.begin(check.step);
          StoreClient store(trial, config);
          trial.judge(check.run(store), check.advice);
          return Status();
        }));
      }
      return {};
    });
  };
  return {name, "keep to the contracts of the store hooks, which `rehome plugin catalogue` shows", run_all};
}

}  // namespace

std::vector<Case> store_cases() {
  constexpr const char* be_atomic =
      "compare the version and write in one atomic step, which excludes other threads and processes";
  return {
      store_case(
          "store-objects",
          {{"a round trip of objects",
            "store the whole input, and give it back with the version that store.put returned",
            objects_of_any_size},
           {"calls about absent objects", "give not_found from store.get, and ok from store.remove",
            absent_objects},
           {"a second store.prepare", "leave an existing store as it is", preparing_again},
           {"calls with malformed keys",
            "accept only segments of letters, digits, '-', '_' and '.', of which none begins with '.', up to "
            "1,024 bytes in all",
            malformed_keys},
           {"a write whose input fails", "replace the object only once all of the input has been read",
            broken_input}}),
      store_case("store-conditions",
                 {{"conditional writes",
                   "honour `condition`: write nothing and give conflict unless it holds", failed_conditions},
                  {"quick rewrites of one size",
                   "derive versions and stamps from the bytes or from a counter", quick_rewrites},
                  {"its own probe", "report only what is broken, and remove the probe's key", own_probe}}),
      store_case("store-listing",
                 {{"listings", "list every object below the prefix, at any depth, sorted bytewise by key",
                   listing_order},
                  {"a long listing", "fetch every page of a listing, and sort the whole", long_listing}}),
      store_case("store-races", {{"a race between processes", be_atomic, processes_counting},
                                 {"a race between threads", be_atomic, threads_counting}}),
      store_case("store-overlaps",
                 {{"reads during writes", "write elsewhere, and then replace the object in one step",
                   reading_while_written},
                  {"writes and removals of neighbouring keys", "let no removal disturb another key's write",
                   churning_neighbours}}),
      store_case(
          "store-waiting",
          {{"a wait with no change", "block until the timeout, and then give the same version",
            wait_without_change},
           {"waits for changes", "block until the version differs, where that of no object is empty",
            wait_for_changes},
           {"a wait with an output stream", "write the bytes of a changed object, or none", bytes_from_wait},
           {"a cancelled wait", "look at `time_left_ms` often, and give wait with cancelled at 0",
            cancelled_wait}})};
}

}  // namespace rehome::contracts
