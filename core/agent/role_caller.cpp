#include "core/agent/role_caller.h"

#include <algorithm>

#include "core/agent/app_checks.h"
#include "core/host/arming.h"
#include "core/protocol/evidence.h"
#include "core/protocol/locate.h"
#include "sdk/internal/box/instance_user.h"

namespace rehome {
namespace {

bool is_current(const Record& record, std::string_view operation) {
  const std::optional<Move>& move = record.move;
  return operation == operation_of(record) || (move && operation == move->lane.id.str()) ||
         (move && move->rollback && operation == move->rollback->lane.id.str());
}

}  // namespace

std::vector<AssignedRole> assigned_roles(const Record& record, const BoxName& box) {
  const std::optional<Move>& move = record.move;
  const bool rolls_back = record.state() == State::rolling_back;
  std::vector<AssignedRole> roles;
  if (move && std::find(move->boxes.begin(), move->boxes.end(), box) != move->boxes.end()) {
    roles.push_back({rolls_back && move->source == box ? &hooks::rollback : &hooks::source, Part::source});
  }
  if (move ? move->sealer == box : record.staging && record.holder == box) {
    // The sealer goes first in two states: it must lift the tombstone before the source can serve again, and
    // audit the source's copy before that is parked.
    const bool is_first =
        record.state() == State::reverting || (record.state() == State::open && move->mode == Mode::live);
    roles.insert(is_first ? roles.begin() : roles.end(), {&hooks::sealer, Part::sealer});
  }
  if (move ? move->target == box : record.staging && record.staging->target == box) {
    roles.push_back({rolls_back ? &hooks::rollback : &hooks::landing, Part::target});
  }
  return roles;
}

Result<RoleRequest> RoleCaller::request_for(Task& task, const Record& record) const {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
  Instance instance = locate_instance(task.wiring().config(), host_, record.app, row);
  // A target stages files under the instance's uid before it has a row. A full disk must not keep a role from
  // undoing its work, and the start of the app claims the uid again.
  if (!claim_own_user(services_.disk, record.incarnation, instance))
    find_own_user(services_.disk, record.incarnation, instance);
  return RoleRequest{.record = record,
                     .instance = std::move(instance),
                     .disk = services_.disk_id,
                     .wiring = task.wiring().serial()};
}

Result<RoleAnswer> RoleCaller::ask(Task& task, const RoleHook& role, const RoleRequest& request) {
  if (const RoleState state = arming_of(task.wiring(), role); !state.armed) {
    const Failure unarmed = waiting(Code::not_wired, "the role {} is not armed on box {}, for want of {}",
                                    role.name, services_.box.name, join(state.missing));
    const std::string occasion = "in " + operation_of(request.record);
    if (std::exchange(told_unarmed_[role.name], occasion) != occasion)
      task.log(Level::warning, text("{}: {}", host_, unarmed.value()));
    return unarmed;
  }
  told_unarmed_.erase(role.name);
  const State state = request.record.state();
  if (&role == &hooks::source && !request.cut_off &&
      (state == State::preparing || state == State::stopping)) {
    const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
    if (row) TRY(check_data_in_one_place(task.wiring().config(), *row));
  }
  TRY(check_guard(task, role, request));
  const Status synced = has_ended_well_ ? Status() : sync_earlier_steps(request.instance);
  Result<RoleAnswer> answer = synced.and_then([&] { return task.call(role, request); });
  has_ended_well_ = answer && (!answer->findings || answer->findings->reason.empty());
  if (!answer && !failed_with(answer, Code::cancelled)) {
    task.log(Level::warning, text("{}: {}: {}", host_, role.name, answer.error()));
  }
  return answer;
}

// The start gate relied on the fleet entries, which may be a heartbeat old. This checks again, on each of the
// two boxes, before the app is stopped.
Status RoleCaller::check_guard(Task& task, const RoleHook& role, const RoleRequest& request) {
  const std::optional<Move>& move = request.record.move;
  const BoxName& box = services_.box.name;
  if (!move || move->id == guarded_in_ || !request.settle.empty() || request.cut_off || move->is_lost(box))
    return {};
  const State first_state = move->mode == Mode::live ? State::preparing : State::stopping;
  const bool is_asked = &role == &hooks::landing || (&role == &hooks::source && move->source == box);
  if (move->state != first_state || !is_asked) return {};
  if (&role == &hooks::landing && request.instance.app.is_known()) TRY(require_runnable(request.instance));
  TRY(require_guard(task, request.instance));
  guarded_in_ = move->id;
  return {};
}

// A role's step ends with a rename and a sync of its folder. If that sync fails, the next attempt finds the
// step done and builds on it, although a power loss would still undo it. The app's own directory is left to
// the roles, so that a failing volume cannot keep them from stopping the app.
Status RoleCaller::sync_earlier_steps(const Instance& instance) const {
  for (const Path& folder : {services_.disk.journals() / host_.str(), instance.marker_file.parent_path()}) {
    if (const Status synced = sync_directory(folder); !failed_with(synced, Code::not_found)) TRY(synced);
  }
  return {};
}

Result<std::vector<RoleCaller::OldJournal>> RoleCaller::old_journals(const Record& record) const {
  std::vector<OldJournal> old;
  for (const std::string& name : TRY(list_directory(services_.disk.journals() / host_.str()))) {
    const std::string operation = name.substr(0, name.find('.'));
    for (const RoleHook* role : hooks::moving_roles) {
      if (services_.disk.journal(host_, operation, role->name).filename() == name &&
          !is_current(record, operation)) {
        old.push_back({operation, role});
      }
    }
  }
  return old;
}

Status RoleCaller::settle(Task& task, const Record& record, const OldJournal& old) {
  RoleRequest request = TRY(request_for(task, record));
  request.settle = old.operation;
  TRY(ask(task, *old.role, request));
  services_.heartbeat.mark_stale();
  if (!TRY(is_present(services_.disk.journal(host_, old.operation, old.role->name)))) return {};
  return waiting(Code::other, "the role {} has not yet settled {}", old.role->name, old.operation);
}

}  // namespace rehome
