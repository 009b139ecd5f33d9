// The objects through which `rehome store move` and the agents agree on a new control store.
//
// The command announces the move in the old store, and each agent answers whether it can reach the new one.
// The command then copies each object and replaces it with a mark, by compare-and-swap, so no write is lost
// and none succeeds afterwards. Only when all have been is the new store completed and the move announced as
// done. The agents then switch.
#pragma once

#include "sdk/internal/store/objects.h"

namespace rehome {

REHOME_ENUM(StoreMoveState, proposed, copying, done)

// It is stored in an envelope, so that write access to the store is not enough to send the agents elsewhere.
struct StoreMove {
  static constexpr int64_t format = 1;
  std::string id;
  std::string url;
  StoreMoveState state = StoreMoveState::proposed;
  REHOME_FIELDS(id, url, state)

  static constexpr const char* keys_prefix = "store-moves/";
  std::string key_of(std::string_view name) const { return text("{}{}/{}", keys_prefix, id, name); }
  // In the new store: shows that a URL leads to the store which is meant.
  std::string target_key() const { return key_of("target"); }
  // In the new store: shows that the box has switched.
  std::string arrival_key(const BoxName& box) const { return key_of(text("arrived/{}", box)); }
  // In the old store.
  std::string answer_key(const BoxName& box) const { return key_of(text("answers/{}.json", box)); }
};

struct StoreMoveAnswer {
  static constexpr int64_t format = 1;
  std::string problem;  // Why the box cannot use the new store. Empty if it can.
  REHOME_FIELDS(problem)
};

Result<std::optional<StoreMove>> read_store_move(Context& context, const Key& key);
// Writes the announcement, and wakes the agents.
Status announce_store_move(Context& context, const Key& key, const StoreMove& move);
// Returns the URL by which this box reaches the new store. For an ssh:// store on this very machine, that is
// its directory.
Result<std::string> own_url_of(Context& context, const StoreMove& move);

}  // namespace rehome
