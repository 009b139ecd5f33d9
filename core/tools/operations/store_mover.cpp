#include "core/tools/operations/store_mover.h"

#include <future>
#include <set>

#include "core/agent/deployment.h"
#include "core/agent/identity.h"
#include "core/agent/store_move_follower.h"
#include "core/protocol/fleet.h"
#include "core/protocol/move_lock.h"
#include "core/protocol/records.h"
#include "core/protocol/store_move.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lane_keys.h"

namespace rehome {
namespace {

constexpr Duration answer_patience = 1min;
constexpr size_t largest_object = size_t{1} << 30U;

// These objects never change once they are written, so they are copied while the old store still serves.
bool is_immutable(std::string_view key) {
  return keys::is_in_lane(key) || key.starts_with("programs/") || key.starts_with("events/");
}

bool stays_behind(std::string_view key) {
  return key == keys::serial || key == keys::store_move || key.starts_with(StoreMove::keys_prefix) ||
         key.starts_with("probes/");
}

// Runs `work` for each key, on several threads. Returns one of the errors.
Status for_each_key(const std::vector<std::string>& keys, size_t threads,
                    const std::function<Status(const std::string&)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<Status>> workers(threads);
  for (std::future<Status>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      Status done;
      for (size_t i = 0; done && (i = next++) < keys.size();) done = work(keys[i]);
      if (!done) next = keys.size();
      return done;
    });
  }
  for (std::future<Status>& worker : workers) TRY(worker.get());
  return {};
}

class StoreMover {
 public:
  StoreMover(Task& task, Key key, StoreMove move, const std::function<void(const std::string&)>& say)
      : task_(task),
        config_(task.wiring().config()),
        key_(std::move(key)),
        move_(std::move(move)),
        say_(say) {}

  Refusable<MovedStore> run() {
    if (move_.state == StoreMoveState::proposed) {
      if (Refusable<void> agreed = propose(); !agreed) {
        static_cast<void>(task_.call(hooks::store_remove, keys::control(keys::store_move)));
        return tl::unexpected(agreed.error());
      }
      TRY(enter(StoreMoveState::copying));
    }
    if (move_.state == StoreMoveState::copying) {
      TRY(copy_immutable_objects());
      say_("Moving the records. Apps go on running, and other commands are refused for now.");
      TRY(close_move_lock());
      TRY(move_mutable_objects());
      TRY(copy_immutable_objects());
      TRY(complete_new_store());
      TRY(enter(StoreMoveState::done));
    }
    if (TRY(locally(read_disk_identity(config_.box))))
      TRY(locally(redirect_store(config_, TRY(own_url_of(task_, move_)))));
    return await_agents();
  }

 private:
  Status enter(StoreMoveState state) {
    move_.state = state;
    return announce_store_move(task_, key_, move_);
  }

  Result<std::vector<ListedObject>> list(const std::string& store, const std::string& prefix = "") {
    return TRY(task_.call(hooks::store_list, {store, prefix})).objects;
  }

  // Unlike get_bytes(), this also returns the mark of a moved object.
  Result<std::optional<StoredBytes>> read_raw(const ObjectAddress& address) {
    StoredBytes stored;
    Result<ObjectVersion> got =
        task_.call(hooks::store_get, address, Streams::into(stored.bytes, largest_object));
    if (failed_with(got, Code::not_found)) return std::nullopt;
    stored.version = TRY(std::move(got)).version;
    return stored;
  }

  Refusable<void> check_nothing_moves() {
    std::vector<HostName> unreadable;
    for (const Record& record : TRY(read_instances(task_, &unreadable))) {
      if (record.move || record.staging)
        return refuse(RefusalCode::move_in_flight, "{} is moving or staged; finish or abort that first",
                      record.host);
    }
    return {};
  }

  Refusable<void> prepare_target() {
    TRY(task_.call_if_wired(hooks::store_prepare, {move_.url}));
    for (const ListedObject& object : TRY(list(move_.url))) {
      if (!stays_behind(object.key) || object.key == keys::store_move)
        return refuse(RefusalCode::already_exists, "the new store holds {} already; choose an empty one",
                      object.key);
    }
    TRY(locally(probe_store(task_, {"new store", move_.url, true})));
    TRY(put_bytes(task_, {move_.url, move_.target_key()}, move_.id));
    return {};
  }

  Refusable<void> propose() {
    TRY(check_nothing_moves());
    const Fleet fleet = TRY(read_fleet(task_));
    for (const auto& [box, entry] : fleet.boxes) {
      if (entry.is_fresh(task_.now(), config_.box.silent_after)) continue;
      return refuse(
          RefusalCode::box_silent,
          "box {0} has no agent running, and so could not follow; start it, or run `rehome box forget {0}`",
          box);
    }
    TRY(prepare_target());
    TRY(enter(StoreMoveState::proposed));
    const Deadline deadline(answer_patience);
    for (const auto& [box, entry] : fleet.boxes) {
      std::optional<StoreMoveAnswer> answer;
      while (!(answer = TRY(get_object<StoreMoveAnswer>(task_, keys::control(move_.answer_key(box))))) &&
             !deadline.passed())
        std::this_thread::sleep_for(100ms);
      if (!answer)
        return refuse(RefusalCode::box_silent,
                      "box {} has not answered; see its log, or upgrade rehome there", box);
      if (!answer->problem.empty())
        return refuse(RefusalCode::failed, "box {} cannot use the new store: {}; nothing has changed", box,
                      answer->problem);
    }
    return {};
  }

  Status put_and_verify(const std::string& key, const std::string& bytes) {
    TRY(task_.call(
        hooks::store_put,
        {.store = move_.url, .key = key, .reserve = is_immutable(key) ? config_.box.reserve_bytes : 0},
        Streams::from(bytes)));
    const auto is_there = [&]() -> Result<bool> {
      const std::optional<StoredBytes> copy = TRY(read_raw({move_.url, key}));
      return copy && copy->bytes == bytes;
    };
    if (TRY(await_visible(task_, is_there))) return {};
    return failure(Code::corrupt, "the new store does not give {} back as it was written", key);
  }

  Status copy_immutable_objects() {
    std::set<std::string> copied;
    for (const ListedObject& object : TRY(list(move_.url))) copied.insert(object.key);
    std::vector<std::string> missing;
    int64_t bytes = 0;
    for (const ListedObject& object : TRY(list(""))) {
      if (!is_immutable(object.key) || copied.contains(object.key)) continue;
      missing.push_back(object.key);
      bytes += object.size;
    }
    if (!missing.empty())
      say_(text("Copying {} of standby copies, programs and events.", format_bytes(bytes)));
    return for_each_key(missing, 4, [&](const std::string& key) -> Status {
      const std::optional<StoredBytes> stored = TRY(read_raw(keys::control(key)));
      return stored ? put_and_verify(key, stored->bytes) : Status();
    });
  }

  // Returns false if somebody has written the object since it was read.
  Result<bool> replace_with_mark(const std::string& key, const std::optional<StoredBytes>& read) {
    const Result<StoredBytes> marked =
        put_over(task_, keys::control(key), read, text("{}{}\n", moved_object_mark, move_.id));
    if (!marked && !failed_with(marked, Code::conflict)) return Failure(marked.error());
    return marked.has_value();
  }

  // Every move takes a slot in the lock first, so none begins after this.
  Status close_move_lock() {
    for (bool has_said = false;; std::this_thread::sleep_for(200ms)) {
      const std::optional<StoredBytes> lock = TRY(read_raw(keys::control(keys::move_lock)));
      if (lock && lock->bytes.starts_with(moved_object_mark)) return {};
      if (TRY(read_active_slots(task_)).empty() && TRY(replace_with_mark(keys::move_lock, lock))) return {};
      if (!std::exchange(has_said, true)) say_("Waiting for a move that has begun meanwhile.");
    }
  }

  // The object that ties a store to its key is kept aside, and a mark stands in its place, until the new
  // store is whole.
  std::string kept_deployment_key() const { return move_.key_of(keys::deployment); }

  Status move_object(const std::string& key) {
    const std::string destination = key == keys::deployment ? kept_deployment_key() : key;
    while (true) {
      const std::optional<StoredBytes> stored = TRY(read_raw(keys::control(key)));
      if (stored && stored->bytes.starts_with(moved_object_mark)) return {};
      if (stored) TRY(put_and_verify(destination, stored->bytes));
      if (!stored) TRY(task_.call(hooks::store_remove, {move_.url, destination}));
      if (TRY(replace_with_mark(key, stored))) return {};
    }
  }

  // Creating an instance reads the first two, so no record is added after them.
  Status move_mutable_objects() {
    TRY(put_bytes(task_, {move_.url, keys::deployment}, moved_object_mark));
    for (const char* key : {keys::deployment, keys::cordons}) TRY(move_object(key));
    for (std::set<std::string> seen;;) {
      std::vector<std::string> found;
      for (const ListedObject& object : TRY(list(""))) {
        if (!is_immutable(object.key) && !stays_behind(object.key) && seen.insert(object.key).second)
          found.push_back(object.key);
      }
      if (found.empty()) return {};
      TRY(for_each_key(found, 16, [this](const std::string& key) { return move_object(key); }));
    }
  }

  Status complete_new_store() {
    if (const std::optional<StoredBytes> kept = TRY(read_raw({move_.url, kept_deployment_key()})))
      return put_and_verify(keys::deployment, kept->bytes);
    TRY(task_.call(hooks::store_remove, {move_.url, keys::deployment}));
    return {};
  }

  Refusable<MovedStore> await_agents() {
    MovedStore moved;
    const Deadline deadline(answer_patience);
    for (const ListedObject& object : TRY(list(move_.url))) {
      ++moved.objects;
      moved.bytes += object.size;
      const std::optional<BoxName> box = keys::name_in<BoxName>(object.key, keys::fleet);
      const auto has_arrived = [&]() -> Result<bool> {
        const std::optional<FleetEntry> entry = TRY(get_object<FleetEntry>(task_, {move_.url, object.key}));
        return !entry || entry->forgotten || TRY(read_raw({move_.url, move_.arrival_key(*box)})).has_value();
      };
      while (box && !TRY(has_arrived()) && !deadline.passed()) std::this_thread::sleep_for(100ms);
      if (box && !TRY(has_arrived())) moved.late.push_back(*box);
    }
    return moved;
  }

  Task& task_;
  const Config& config_;
  const Key key_;
  StoreMove move_;
  const std::function<void(const std::string&)>& say_;
};

}  // namespace

Refusable<MovedStore> move_store(Task& task, const std::string& url,
                                 const std::function<void(const std::string&)>& say) {
  const Config& config = task.wiring().config();
  if (url == config.box.store) return refuse(RefusalCode::already_there, "that is this box's store already");
  const Key key = TRY(locally(Key::load(config.box.key_file)));
  const std::optional<StoreMove> earlier = TRY(read_store_move(task, key));
  const bool has_begun = earlier && earlier->state != StoreMoveState::proposed;
  if (has_begun && earlier->url != url)
    return refuse(RefusalCode::wrong_state, "this store is being moved to {}, or has been; give that address",
                  earlier->url);
  if (!has_begun) TRY(check_key_fits_store(task, config.box));
  return StoreMover(task, key, has_begun ? *earlier : StoreMove{random_id("sm_"), url}, say).run();
}

}  // namespace rehome
