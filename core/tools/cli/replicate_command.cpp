#include "core/host/arming.h"
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome {
namespace {

constexpr Duration shortest_replication = 100ms;

struct Replication {
  HostName host;
  std::optional<std::string> replication;
  REHOME_FIELDS(host, replication)
};

Refusable<void> check_can_replicate(const Task& task) {
  const Config& config = task.wiring().config();
  if (!config.has_data_store)
    return refuse(RefusalCode::no_data_store, "box {} has no data store for a standby copy; give it one",
                  config.box.name);
  const RoleState state = arming_of(task.wiring(), hooks::standby_send);
  if (state.armed) return {};
  return refuse(RefusalCode::not_armed, "box {} cannot make a standby copy, for want of {}", config.box.name,
                join(state.missing));
}

Refusable<Exit> replicate(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  const std::optional<Duration> every = TRY(words.duration("--every", shortest_replication));
  if (every.has_value() == words.has("--off"))
    return refuse(RefusalCode::invalid_request, "give one of --every DURATION and --off");
  Task& task = *TRY(shell.task());
  const Record record = TRY(read_instance(task, host));
  if (record.holder != shell.config().box.name)
    return refuse(RefusalCode::wrong_box, "the replication of {} is set on box {}; run this there", host,
                  record.holder);
  if (every) TRY(check_can_replicate(task));
  const Result<Nothing> set = record.move ? failure(Code::conflict, "it is moving")
                                          : task.call(hooks::registry_set_replication, {host, "", every});
  if (failed_with(set, Code::conflict))
    return refuse(RefusalCode::move_in_flight, "{} is held by a move; try again when that has ended", host);
  TRY(locally(set));
  TRY(touch_record(task, host));
  const auto shown = every ? std::optional(format_duration(*every)) : std::nullopt;
  return shell.print(
      encode(Replication{host, shown}),
      shown ? text("{0} is copied every {1}; `rehome instance show {0}` says when it last was", host, *shown)
            : text("{} is copied no more, and its agent drops the standby copy", host));
}

}  // namespace

void add_replicate_command(const Menu& instance) {
  instance
      .command("replicate", "Keep a standby copy in the data store; give this on the instance's box",
               replicate)
      .argument("HOST", "The instance's host name")
      .option("--every", "DURATION", "How old the copy may get while the instance is not moving, such as 10s")
      .flag("--off", "Stop, and drop the copy")
      .example("shop.example.com --every 10s");
}

}  // namespace rehome
