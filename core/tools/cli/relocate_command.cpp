#include "core/protocol/resolution.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/follower.h"
#include "core/tools/operations/relocation.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

Refusable<Exit> relocate(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  Task& task = *TRY(shell.task());
  const Relocation relocation = TRY(plan_relocation(task, host, destination_in(words), operator_name()));
  const std::string loss = loss_in(relocation, task.now());
  say_stubs(relocation.move.stubs);
  if (!words.has("--yes")) return refuse_unconfirmed(loss);
  Shell::say(loss + ".");
  TRY(check_holder_is_dead(task, relocation.record));
  hold_signals();
  TRY(begin_relocation(task, relocation));
  Desk& desk = *TRY(shell.desk());
  View first = TRY(desk.status(host));
  first.id = relocation.move.id;
  Refusable<Exit> ended = follow_to_end(shell, desk, first);
  // A sealer would remove it.
  if (ended == Exit::done)
    static_cast<void>(task.call(hooks::store_remove, keys::seal(host, relocation.move.id)));
  return ended;
}

}  // namespace

void add_relocate_command(const Menu& top) {
  top.command("relocate", "Recover an instance from a dead box, from its standby copy", relocate)
      .argument("HOST", "The instance")
      .required("--to", "DEST", "A box, or a region with one box")
      .flag("--allow-upgrade", "Let the target run another build than the dead box, and record that")
      .flag("--yes", "Vouch that the box is off, and accept the loss of what the copy lacks")
      .example("shop.example.com --to uk-1");
}

}  // namespace rehome
