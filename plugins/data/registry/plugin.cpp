// The registry plugin stores this box's instances (rows), their timers and their build state, in the SQLite
// database data_dir/registry.db. Each hook is one function of tables.h or timers.h, which registry_file.h
// runs in a transaction.
#include "plugins/data/registry/registry_file.h"
#include "plugins/data/registry/tables.h"
#include "plugins/data/registry/timers.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::registry {
namespace {

// Returns a hook handler that runs `work` as one transaction.
template <class Args, class Answer>
auto transaction(Intent intent, Result<Answer> (*work)(const Connection&, const Args&)) {
  return [intent, work](Call& call, const Args& args) -> Result<Answer> {
    Result<Answer> answer;
    TRY(call.state<RegistryFile>().transact(intent, call, [&](const Connection& db) -> Status {
      answer = work(db, args);
      return answer ? Status() : Failure(answer.error());
    }));
    return answer;
  };
}

Result<Row> ensure_row_in_transaction(Call& call, const EnsureRowRequest& request) {
  PortChooser ports(Disk(call.box().data_dir));
  Row row;
  TRY(call.state<RegistryFile>().transact(Intent::create, call, [&](const Connection& db) -> Status {
    row = TRY(ensure_row(db, request, ports));
    return {};
  }));
  return row;
}

sdk::Plugin describe() {
  Provider provider("registry");
  provider.keep(
      [](const Setup& setup) { return std::make_shared<RegistryFile>(setup.box.data_dir / "registry.db"); });
  provider.provide(hooks::registry_row, transaction(Intent::read, find_row));
  provider.provide(hooks::registry_rows, transaction(Intent::read, all_rows));
  provider.provide(hooks::registry_timers, transaction(Intent::read, timers_of));
  provider.provide(hooks::registry_ensure_row, ensure_row_in_transaction);
  provider.provide(hooks::registry_hold, transaction(Intent::change, hold_row));
  provider.provide(hooks::registry_hand_over_hold, transaction(Intent::change, hand_over_hold));
  provider.provide(hooks::registry_release_hold, transaction(Intent::change, release_hold));
  provider.provide(hooks::registry_delete_if_held, transaction(Intent::change, delete_if_held));
  provider.provide(hooks::registry_put_timer, transaction(Intent::change, put_timer));
  provider.provide(hooks::registry_remove_timer, transaction(Intent::change, remove_timer));
  provider.provide(hooks::registry_reschedule_timer, transaction(Intent::change, reschedule_timer));
  provider.provide(hooks::registry_load_timers, transaction(Intent::change, load_timers));
  provider.provide(hooks::registry_set_next_due, transaction(Intent::change, set_next_due));
  provider.provide(hooks::registry_set_replication, transaction(Intent::change, set_replication));
  provider.provide(hooks::registry_build_copy, transaction(Intent::read, build_copy));
  provider.provide(hooks::registry_set_build_copy, transaction(Intent::change, set_build_copy));
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::registry

REHOME_EXPORT_PLUGIN(rehome::registry::describe)
