#include "tests/sim/store.h"

#include "sdk/internal/store/keys.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

enum class Fate { answered, request_lost, answer_lost, late };

std::string name_in(const Call& call, const std::string& store, const std::string& key) {
  return text("{} {}", store.empty() ? call.box().store : store, key);
}

Micros trip() { return dice().between(50us, world().store.longest_trip); }

std::map<std::string, Store::Object>& objects_for_caller() {
  const auto snapshot = world().store.snapshots.find(Scheduler::caller());
  return snapshot != world().store.snapshots.end() ? snapshot->second : world().store.objects;
}

Fate fate_of_request(bool writes) {
  if (world().store.snapshots.contains(Scheduler::caller())) return Fate::answered;
  Box& box = world().own_box();
  world().reach(box, Moment::store_call);
  if (scheduler().now() < box.cut_off_until) return Fate::request_lost;
  if (scheduler().now() >= box.unreliable_until || !dice().one_in(3)) return Fate::answered;
  return writes ? dice().one_of({Fate::request_lost, Fate::answer_lost, Fate::late}) : Fate::request_lost;
}

Failure no_answer(Call& call, Outcome outcome) {
  scheduler().sleep(std::min<Micros>(call.time_left(), dice().between(1ms, 2s)));
  return Failure(Error{outcome, Code::unavailable, "the store is out of reach", raw_error});
}

// Gives what `look` saw at the moment when the request arrived.
template <class Look>
auto reading(Call& call, const Look& look) -> decltype(look()) {
  TRY(call.check_not_cancelled());
  if (fate_of_request(false) != Fate::answered) return no_answer(call, Outcome::wait);
  scheduler().sleep(trip());
  auto seen = look();
  scheduler().sleep(trip());
  return seen;
}

struct StoreWrite {
  std::string name;
  PutRequest request;
  std::optional<std::string> bytes;  // Nothing: a removal.
  const Process* writer = Scheduler::caller();
  int64_t number = ++world().store.writes_sent;
  bool is_late = false;
  std::optional<Result<ObjectVersion>> answer;
};

// Whether a request may make this write, which has just arrived, and still be refused. Any move takes a slot.
// A relocation stores its seal. Giving an evicted instance away also has its holder describe it anew.
bool only_prepares(const std::string& key) {
  if (key == keys::move_lock) return true;
  if (!world().has_edges) return false;
  if (key == keys::record(host).key) return world().judge.was_record_only_touched();
  return key == keys::serial || key.ends_with("/seal.age") || key.find("/carry-") != std::string::npos;
}

Result<ObjectVersion> arrive(const StoreWrite& write) {
  Store& store = world().store;
  const PutRequest& request = write.request;
  Store::Object& object = store.objects[write.name];
  if (request.condition != PutCondition::always && object.version != request.version)
    return waiting(Code::conflict, "{} has changed", request.key);
  object = {write.bytes.value_or(""), write.bytes ? std::to_string(++store.last_version) : "",
            write.is_late || !write.writer->is_alive};
  if (object.came_late) count("rare", "a write takes effect after its writer gave up or died");
  tell("{} {} by {}{}", write.bytes ? "put" : "removed", request.key, write.writer->machine->name,
       object.came_late ? ", late" : "");
  scheduler().wake(&object);
  if (write.bytes) world().judge.see_stored(request.key, *write.bytes);
  if (int64_t& newest = store.newest_write[write.writer]; !only_prepares(request.key))
    newest = std::max(newest, write.number);
  return ObjectVersion{object.version};
}

// Once it is sent, a write does not depend on its writer's life.
Result<ObjectVersion> writing(Call& call, const PutRequest& request, std::optional<std::string> bytes) {
  TRY(call.check_not_cancelled());
  const Fate fate = fate_of_request(true);
  if (fate == Fate::request_lost) return no_answer(call, Outcome::unknown);
  const auto write =
      std::make_shared<StoreWrite>(name_in(call, request.store, request.key), request, std::move(bytes));
  write->is_late = fate == Fate::late;
  ++world().store.writes_on_their_way;
  scheduler().after(write->is_late ? dice().between(5ms, 10s) : trip(), [write] {
    --world().store.writes_on_their_way;
    write->answer = arrive(*write);
    scheduler().wake(write.get());
  });
  if (fate != Fate::answered) return no_answer(call, Outcome::unknown);
  scheduler().wait(write.get());
  scheduler().sleep(trip());
  return *write->answer;
}

Result<ObjectVersion> put_object(Call& call, const PutRequest& request) {
  std::string bytes;
  std::array<char, 8192> chunk{};
  while (const size_t size = call.streams().read ? TRY(call.streams().read(chunk)) : 0)
    bytes.append(chunk.data(), size);
  const bool is_evicted = request.key.starts_with(keys::evicted_lanes) && !bytes.empty();
  if (is_evicted) scheduler().wake(world().cue());
  if (is_evicted && scheduler().now() < world().store.spoils_evicted_until && dice().one_in(2)) {
    count("fault", "evicted_copy_spoiled");
    bytes[dice().below(bytes.size())] ^= 1;
  }
  return writing(call, request, std::move(bytes));
}

Status remove_object(Call& call, const ObjectAddress& address) {
  TRY(writing(call, {address.store, address.key}, std::nullopt));
  return {};
}

Result<ObjectVersion> get_object(Call& call, const ObjectAddress& address) {
  const Store::Object object = TRY(reading(call, [&]() -> Result<Store::Object> {
    return objects_for_caller()[name_in(call, address.store, address.key)];
  }));
  if (object.version.empty()) return waiting(Code::not_found, "there is no object {}", address.key);
  if (call.streams().write) TRY(call.streams().write(object.bytes));
  return ObjectVersion{object.version};
}

Result<Listing> list_objects(Call& call, const ListRequest& request) {
  return reading(call, [&]() -> Result<Listing> {
    const auto& objects = objects_for_caller();
    const std::string prefix = name_in(call, request.store, request.prefix);
    Listing listing;
    for (auto each = objects.lower_bound(prefix); each != objects.end() && each->first.starts_with(prefix);
         ++each) {
      const auto& [name, object] = *each;
      if (!object.version.empty())
        listing.objects.push_back(
            {name.substr(name.find(' ') + 1), std::ssize(object.bytes), object.version});
    }
    return listing;
  });
}

Result<ObjectVersion> await_object(Call& call, const WaitRequest& request) {
  constexpr Micros between_looks = 250ms;
  const Store::Object& object = world().store.objects[name_in(call, request.store, request.key)];
  const Micros deadline = scheduler().now() + request.timeout;
  while (object.version == request.version && scheduler().now() < deadline) {
    TRY(call.check_not_cancelled());
    scheduler().wait(&object, std::min(deadline, scheduler().now() + between_looks));
  }
  return reading(call, [&]() -> Result<ObjectVersion> { return ObjectVersion{object.version}; });
}

}  // namespace

void provide_store(Provider& provider) {
  provider.provide(hooks::store_get, get_object);
  provider.provide(hooks::store_put, put_object);
  provider.provide(hooks::store_remove, remove_object);
  provider.provide(hooks::store_list, list_objects);
  provider.provide(hooks::store_wait, await_object);
}

}  // namespace rehome::sim
