// A store for URLs such as my-store:///srv/rehome. This file has the hooks, whose contracts are in the SDK's
// hooks/store.h. directory.h keeps the objects.
#include "directory.h"

namespace store {
namespace {

constexpr Duration poll_interval = 10ms;

Status check_key(std::string_view key) {
  const auto is_segment = [](std::string_view each) {
    return is_alphanumeric(each, "-_.") && !each.starts_with('.') && each.size() <= 255;
  };
  if (key.size() <= 1024 && std::ranges::all_of(split(key, '/'), is_segment)) return {};
  return failure(Code::invalid, "a key is names of letters, digits, '-', '_' and '.', joined by '/'");
}

// An empty URL means the box's control store. A URL may hold a login, so no error quotes it.
Result<Directory> open(const Call& call, const std::string& url) {
  const std::string_view path = split_once(url.empty() ? call.box().store : url, "://").second;
  if (!path.starts_with('/')) return failure(Code::invalid, "write the store's URL as my-store:///PATH");
  return Directory(call, path);
}

Status prepare(Call& call, const StoreAddress& address) { return TRY(open(call, address.store)).create(); }

Result<ObjectVersion> get(Call& call, const ObjectAddress& address) {
  TRY(check_key(address.key));
  const Directory directory = TRY(open(call, address.store));
  const std::optional<Object> object = TRY(directory.find(address.key));
  if (!object) return failure(Code::not_found, "the store has no {}", address.key);
  TRY(object->copy_to(call));
  return ObjectVersion{object->version};
}

Result<ObjectVersion> put(Call& call, const PutRequest& request) {
  TRY(check_key(request.key));
  const Directory directory = TRY(open(call, request.store));
  std::string version = TRY(directory.put(request));
  return ObjectVersion{std::move(version)};
}

Result<Listing> list(Call& call, const ListRequest& request) {
  const std::string& prefix = request.prefix;
  if (!prefix.empty()) {
    if (!prefix.ends_with('/')) return failure(Code::invalid, "a prefix is empty, or ends in '/'");
    TRY(check_key(prefix.substr(0, prefix.size() - 1)));
  }
  return TRY(open(call, request.store)).list(prefix);
}

Status remove(Call& call, const ObjectAddress& address) {
  TRY(check_key(address.key));
  return TRY(open(call, address.store)).remove(address.key);
}

// Agents learn of each other's steps through this hook, so its delay adds to the pause of a live move.
Result<ObjectVersion> wait(Call& call, const WaitRequest& request) {
  TRY(check_key(request.key));
  const Directory directory = TRY(open(call, request.store));
  for (const Deadline timeout(request.timeout);;) {
    const std::optional<Object> object = TRY(directory.find(request.key));
    const std::string version = object ? object->version : "";
    if (object && version != request.version) TRY(object->copy_to(call));
    if (version != request.version || timeout.passed()) return ObjectVersion{version};
    TRY(call.check_not_cancelled());
    std::this_thread::sleep_for(std::min(poll_interval, timeout.left()));
  }
}

// Makes two writes that the store must refuse. An agent does not start on a store that takes either.
Result<StoreFindings> probe(Call& call, const StoreAddress& address) {
  const Directory directory = TRY(open(call, address.store));
  const std::string key = "probes/" + random_hex(8);
  const std::string stale = TRY(directory.put({address.store, key, PutCondition::if_absent, ""}));
  TRY(directory.put({address.store, key, PutCondition::if_match, stale}));
  StoreFindings findings;
  for (const PutCondition condition : {PutCondition::if_absent, PutCondition::if_match}) {
    const Result<std::string> written = directory.put({address.store, key, condition, stale});
    if (written) findings.broken_conditions.push_back(text("condition {} is ignored", condition));
    if (!written && !failed_with(written, Code::conflict)) return Failure(written.error());
  }
  TRY(directory.remove(key));
  return findings;
}

sdk::Plugin describe() {
  Provider provider("my-store", "0.1.0");
  provider.provide(hooks::store_prepare, prepare);
  provider.provide(hooks::store_probe, probe);
  provider.provide(hooks::store_get, get);
  provider.provide(hooks::store_put, put);
  provider.provide(hooks::store_list, list);
  provider.provide(hooks::store_remove, remove);
  provider.provide(hooks::store_wait, wait);
  return provider.plugin();
}

}  // namespace
}  // namespace store

REHOME_EXPORT_PLUGIN(store::describe)
