// The store: objects under keys, with compare-and-swap.
//
// `store` is a URL; empty means the box's control store. A key is segments of letters, digits, '-', '_'
// and '.', joined by '/'; no segment begins with '.', and no key is a folder of another. A version is
// opaque and never empty, and differs whenever the bytes do. Code::not_found means that the store was
// reached and has no such object: a store out of reach waits with Code::unavailable.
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

REHOME_ENUM(PutCondition, always, if_absent, if_match)

struct PutRequest {
  std::string store;
  std::string key;
  PutCondition condition = PutCondition::always;
  std::string version;  // For if_match.
  // For bulk data: a store on a file system waits rather than leave fewer bytes free. 0: it may use them all.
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
  int64_t size = 0;
  // Differs between two listings whenever the bytes do. It need not serve for if_match.
  std::string stamp;
  std::optional<Time> modified;  // By the store's clock, if it tells. Only `rehome prune` goes by it.
  REHOME_FIELDS(key, size, stamp, modified)
};

struct Listing {
  std::vector<ListedObject> objects;
  REHOME_FIELDS(objects)
};

struct WaitRequest {
  std::string store;
  std::string key;
  std::string version;  // Empty: absent.
  Duration timeout = 0ms;
  REHOME_FIELDS(store, key, version, timeout)
};

struct StoreFindings {
  std::vector<std::string> broken_conditions;  // Each a sentence. With any, the store is for bulk data only.
  std::vector<std::string> notes;              // What an operator should know, though the store works.
  Duration write_interval = 0ms;               // How long the store makes a second write of one key wait.
  REHOME_FIELDS(broken_conditions, notes, write_interval)
};

struct ProofRequest {
  std::string store;
  std::string meeting;  // A key segment that only the two boxes use.
  bool leads = false;   // True on exactly one of them.
  Duration timeout = 0ms;
  REHOME_FIELDS(store, meeting, leads, timeout)
};

namespace hooks {

inline constexpr Hook<StoreAddress> store_prepare{"store.prepare", trait::safety,
                                                  "Creates a store that does not exist yet, and leaves one "
                                                  "that does. Only an operator's command calls it."};
inline constexpr Hook<StoreAddress, StoreFindings> store_probe{
    "store.probe", trait::safety,
    "Tries a store's conditional writes on a key of its own, and says which are missing or ignored."};
inline constexpr Hook<ProofRequest, StoreFindings> store_prove{
    "store.prove", trait::safety,
    "Called on two boxes at once, tests whether each sees the other's locks and writes in a directory store; "
    "it waits if the other box has not done its part by the timeout."};
inline constexpr Hook<ObjectAddress, ObjectVersion> store_get{
    "store.get", trait::safety, "Writes an object's bytes to the output stream and gives their version."};
inline constexpr Hook<PutRequest, ObjectVersion> store_put{
    "store.put", trait::safety | trait::effect,
    "Stores the input stream atomically and durably, or fails with conflict if the condition does not hold."};
inline constexpr Hook<ListRequest, Listing> store_list{
    "store.list", trait::safety,
    "Lists every object below a prefix, at any depth, in the order of their keys."};
inline constexpr Hook<ObjectAddress> store_remove{"store.remove", trait::safety | trait::effect,
                                                  "Removes an object if it is there."};
inline constexpr Hook<WaitRequest, ObjectVersion> store_wait{
    "store.wait", trait::safety,
    "Gives an object's version (empty if absent) as soon as it differs from the given one, or at the "
    "timeout; it may write the bytes of a version that differs to the output stream, which saves a read."};

}  // namespace hooks
}  // namespace rehome
