// The store hooks: objects under keys, with compare-and-swap. Boxes communicate only through a store. Most
// callers use the helpers in sdk/internal/store/objects.h, and tests/plugins/stores has a suite that every
// provider must pass.
//
// Addresses. `store` is a URL, and an empty one means the box's control store. A key consists of segments of
// letters, digits, '-', '_' and '.', joined by '/'. No segment begins with '.', and no key is a folder of
// another key.
//
// Versions. A version is opaque and never empty, and it differs whenever the object's bytes do.
//
// Errors. Code::not_found means that the store was reached and has no such object. A store that cannot be
// reached waits with Code::unavailable, and must never look empty.
//
// Threads. Many threads on many boxes call these hooks at once, also for the same key, so a provider must be
// re-entrant.
#pragma once

#include "sdk/cpp/hooks/hook.h"

namespace rehome {

struct StoreAddress {
  std::string store;
  REHOME_FIELDS(store)
};

struct ObjectAddress {
  std::string store;
  std::string key;
  REHOME_FIELDS(store, key)
};

struct ObjectVersion {
  std::string version;
  REHOME_FIELDS(version)
};

// `if_absent` writes only if the key has no object, and `if_match` only if the object has the given version.
REHOME_ENUM(PutCondition, always, if_absent, if_match)

struct PutRequest {
  std::string store;
  std::string key;
  PutCondition condition = PutCondition::always;
  std::string version;  // For if_match.
  // For bulk data: a store on a file system waits rather than leave fewer than this many bytes free. With 0
  // it may fill the disk.
  int64_t reserve = 0;
  REHOME_FIELDS(store, key, condition, version, reserve)
};

struct ListRequest {
  std::string store;
  std::string prefix;  // Empty, or ending in '/'.
  REHOME_FIELDS(store, prefix)
};

struct ListedObject {
  std::string key;
  int64_t size = 0;  // In bytes.
  // Differs between two listings whenever the object's bytes do. It need not be usable as a version for
  // if_match.
  std::string stamp;
  // By the store's clock, if the store reports it. Only `rehome prune` relies on it.
  std::optional<Time> modified;
  REHOME_FIELDS(key, size, stamp, modified)
};

struct Listing {
  std::vector<ListedObject> objects;
  REHOME_FIELDS(objects)
};

struct WaitRequest {
  std::string store;
  std::string key;
  std::string version;  // The version that the caller has seen. Empty means that it saw no object.
  Duration timeout = 0ms;
  REHOME_FIELDS(store, key, version, timeout)
};

// What a test of a store found.
struct StoreFindings {
  // A sentence for each way in which conditional writes do not hold. A store that has any is fit only for
  // bulk data.
  std::vector<std::string> broken_conditions;
  std::vector<std::string> notes;  // What an operator should know, although the store works.
  Duration write_interval = 0ms;   // The least time that the store enforces between two writes to one key.
  REHOME_FIELDS(broken_conditions, notes, write_interval)
};

struct ProofRequest {
  std::string store;
  std::string meeting;  // A key segment that only these two boxes use, under which they coordinate.
  bool leads = false;   // True on exactly one of the two boxes.
  Duration timeout = 0ms;
  REHOME_FIELDS(store, meeting, leads, timeout)
};

namespace hooks {

inline constexpr Hook<StoreAddress> store_prepare{
    "store.prepare", trait::safety,
    "Creates the store if it does not exist yet, and leaves an existing one as it is. Only an operator's "
    "command calls it."};

// A broken condition is part of an ok answer. The call returns an error only if the test could not be made.
inline constexpr Hook<StoreAddress, StoreFindings> store_probe{
    "store.probe", trait::safety,
    "Tests the store's conditional writes on a scratch key, and reports which conditions are unsupported or "
    "ignored."};

inline constexpr Hook<ProofRequest, StoreFindings> store_prove{
    "store.prove", trait::safety | trait::once,
    "Tests whether two boxes see each other's locks and writes in a directory store. Both call it at the "
    "same time. Waits if the other box has not done its part by the timeout."};

// After an error, the caller must discard whatever was written to the stream.
inline constexpr Hook<ObjectAddress, ObjectVersion> store_get{
    "store.get", trait::safety,
    "Writes an object's bytes to the output stream, and returns their version. Fails with not_found if there "
    "is no such object."};

// Readers see the old bytes or the new ones, never a part. Of several writes that are conditional on the same
// version, at most one succeeds. After the outcome `unknown`, the write may have taken effect or may still do
// so later; swap_bytes() deals with that.
inline constexpr Hook<PutRequest, ObjectVersion> store_put{
    "store.put", trait::safety | trait::effect,
    "Stores the input stream under the key, atomically and durably, and returns the new version. Fails with "
    "conflict if the condition does not hold."};

inline constexpr Hook<ListRequest, Listing> store_list{
    "store.list", trait::safety, "Lists every object below a prefix, at any depth, sorted by key."};

inline constexpr Hook<ObjectAddress> store_remove{"store.remove", trait::safety | trait::effect,
                                                  "Removes an object. Succeeds if there is none."};

// Reaching the timeout is not an error.
inline constexpr Hook<WaitRequest, ObjectVersion> store_wait{
    "store.wait", trait::safety,
    "Blocks until an object's version differs from the given one or the timeout passes, and returns its "
    "version, which is empty if it is absent. It may write a changed object's bytes to the output stream, "
    "which saves the caller a read."};

}  // namespace hooks
}  // namespace rehome
