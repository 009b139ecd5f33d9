// store-dir: implements the store hooks in a directory, which may be on a network file system. root.h
// describes the layout, and objects.h has the reads and writes.
#include <algorithm>
#include <set>

#include "plugins/lib/store/store_contract.h"
#include "plugins/stores/store-dir/lock_checks.h"
#include "plugins/stores/store-dir/objects.h"
#include "plugins/stores/store-dir/watcher.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/store/conditions.h"
#include "sdk/internal/store/objects.h"

namespace rehome::store_dir {
namespace {

constexpr Duration cancellation_lag = 40ms;
// A wait rereads its object this often, because inotify does not report another machine's writes.
constexpr Duration reread_interval = 1s;

struct PluginState {
  KeyWatcher watcher;
  Mutex mutex;
  // Stores whose file system has passed `require_shared_locks`.
  std::set<Path> accepted GUARDED_BY(mutex);
};

Status require_shared_locks(const Path& path) {
  const std::optional<std::string> flaw = flaw_in_file_system(path);
  if (!flaw) return {};
  return failure(Code::forbidden,
                 "{} cannot hold a store: its {}; use a bucket, or a file system with shared locks", path,
                 *flaw);
}

// Checks the file system before the first conditional write. Unlike the agent, a command does not probe the
// store, but it needs the locks just as much.
Status require_shared_locks_once(const Call& call, const Path& path) {
  auto& state = call.state<PluginState>();
  if (const Lock lock(state.mutex); state.accepted.contains(path)) return {};
  TRY(require_shared_locks(path));
  const Lock lock(state.mutex);
  state.accepted.insert(path);
  return {};
}

Result<Path> path_of(const Call& call, const std::string& store) {
  return root_of(store.empty() ? call.box().store : store);
}

Result<Root> open_root(const Call& call, const std::string& store, Root::Access access) {
  return Root::open(TRY(path_of(call, store)), access);
}

Status prepare(Call& call, const StoreAddress& address) {
  const Path path = TRY(path_of(call, address.store));
  TRY(require_shared_locks(path));
  return prepare_store(path, call);
}

// One machine cannot test whether another honours its locks, but the probe does find a file system that has
// none.
Result<StoreFindings> probe(Call& call, const StoreAddress& address) {
  const Root root = TRY(open_root(call, address.store, Root::Access::write));
  if (const std::optional<std::string> flaw = flaw_in_file_system(root.folder().path()))
    return StoreFindings{{*flaw}};
  const ObjectKey key = TRY(parse_key(new_probe_key()));
  const auto put = [&](PutCondition condition, const std::string& version) {
    const std::string bytes = random_hex(16);
    return put_object(root, {address.store, key.whole, condition, version}, Streams::from(bytes), call);
  };
  Result<std::vector<std::string>> broken = find_broken_conditions(put);
  const Status removed = remove_object(root, key, call);
  StoreFindings findings;
  findings.broken_conditions = TRY(std::move(broken));
  TRY(removed);
  return findings;
}

Result<StoreFindings> prove(Call& call, const ProofRequest& request) {
  return prove_with_other_box(TRY(path_of(call, request.store)), request, call);
}

Result<ObjectVersion> get(Call& call, const ObjectAddress& address) {
  const ObjectKey key = TRY(parse_key(address.key));
  const Root root = TRY(open_root(call, address.store, Root::Access::read));
  std::string version = TRY(read_object(root, key, call, call.streams()));
  if (version.empty()) return failure(Code::not_found, "the store has no {}", key.whole);
  return ObjectVersion{std::move(version)};
}

Result<ObjectVersion> put(Call& call, const PutRequest& request) {
  const Root root = TRY(open_root(call, request.store, Root::Access::write));
  if (request.condition != PutCondition::always) TRY(require_shared_locks_once(call, root.folder().path()));
  std::string version = TRY(put_object(root, request, call.streams(), call));
  return ObjectVersion{std::move(version)};
}

Result<Listing> list(Call& call, const ListRequest& request) {
  const Root root = TRY(open_root(call, request.store, Root::Access::read));
  return list_objects(root, request.prefix, call);
}

Status remove(Call& call, const ObjectAddress& address) {
  const ObjectKey key = TRY(parse_key(address.key));
  const Root root = TRY(open_root(call, address.store, Root::Access::write));
  return remove_object(root, key, call);
}

// Opens the root anew each time, so that a wait notices the store's removal and does not keep it mounted.
Result<StoredBytes> read_current(const Call& call, const Path& path, const ObjectKey& key) {
  const Root root = TRY(Root::open(path, Root::Access::read));
  StoredBytes seen;
  const Streams output = call.streams().write ? Streams::into(seen.bytes, control_object_limit) : Streams();
  seen.version = TRY(read_object(root, key, call, output));
  return seen;
}

Result<ObjectVersion> wait(Call& call, const WaitRequest& request) {
  const ObjectKey key = TRY(parse_key(request.key));
  const Path path = TRY(path_of(call, request.store));
  const Deadline timeout(request.timeout);
  while (true) {
    KeyWatcher::Watch watch(call.state<PluginState>().watcher, path, key);
    const StoredBytes seen = TRY(read_current(call, path, key));
    if (seen.version != request.version && !seen.bytes.empty()) TRY(call.streams().write(seen.bytes));
    if (seen.version != request.version || timeout.passed()) return ObjectVersion{seen.version};
    const Deadline reread(std::min(timeout.left(), reread_interval));
    do {
      TRY(call.check_not_cancelled());
    } while (!watch.wait_for_change(std::min(reread.left(), cancellation_lag)) && !reread.passed());
  }
}

sdk::Plugin describe() {
  Provider provider("store-dir");
  provider.keep([](const Setup&) { return std::make_shared<PluginState>(); });
  provider.provide(hooks::store_prepare, prepare);
  provider.provide(hooks::store_probe, probe);
  provider.provide(hooks::store_prove, prove);
  provider.provide(hooks::store_get, get);
  provider.provide(hooks::store_put, put);
  provider.provide(hooks::store_list, list);
  provider.provide(hooks::store_remove, remove);
  provider.provide(hooks::store_wait, wait);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::store_dir

REHOME_EXPORT_PLUGIN(rehome::store_dir::describe)
