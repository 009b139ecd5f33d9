#include "plugins/features/builds/own_state.h"

#include "plugins/features/builds/choice.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/lease_store.h"

namespace rehome::builds {

OwnState::OwnState(Call& call, const Key& key, const Record& record, FileLock lock)
    : call_(call),
      record_(record),
      slot_(call, key, record, lease_store(call.box()), call.box().name),
      lock_(std::move(lock)) {}

Result<OwnState> OwnState::open(Call& call, const Key& key, const Record& record) {
  const Path folder = Disk(call.box().data_dir).live_link(record.host).parent_path();
  TRY(make_directories(folder, passable_directory));
  OwnState own(call, key, record, TRY(FileLock::take(folder / "lock")));
  own.copy_ = TRY(call.call(hooks::registry_build_copy, {record.host})).copy;
  if (own.copy_ && own.copy_->state.incarnation != record.incarnation) own.copy_.reset();
  return own;
}

Result<BuildState> OwnState::applying(const std::optional<BuildState>& stored) const {
  if (copy_ && !(stored && is_newer(*stored, copy_->state))) return copy_->state;
  if (stored) return *stored;
  if (record_.generation == new_state(record_).generation) return new_state(record_);
  return failure(
      Code::not_found,
      "the build state is missing, and the instance has moved, so any build may have had its data; say which "
      "with `rehome build pin {} VERSION --allow-older`",
      record_.host);
}

Status OwnState::keep(const BuildCopy& copy) {
  if (copy != copy_) TRY(call_.call(hooks::registry_set_build_copy, copy));
  copy_ = copy;
  return {};
}

Status OwnState::refresh(const std::optional<std::string>& stamp) {
  const Result<SeenState> seen = slot_.read();
  if (!seen) {
    std::optional<BuildCopy> last = copy_;
    if (last) last->unread = true;
    if (last) TRY(keep(*last));
    return Failure(seen.error());
  }
  const BuildState state = TRY(applying(seen->state));
  return keep({.state = state,
               .version = seen->version,
               .stamp = stamp.value_or(copy_ ? copy_->stamp : ""),
               .is_staged = state != seen->state});
}

Result<BuildState> OwnState::change(const std::function<Result<BuildState>(BuildState)>& edit) {
  const auto edit_applying = [&](const std::optional<BuildState>& stored) -> Result<BuildState> {
    BuildState state = TRY(applying(stored));
    state.generation = std::max(state.generation, record_.generation);
    return edit(std::move(state));
  };
  const auto remembered = copy_ ? std::optional(SeenState{copy_->state, copy_->version}) : std::nullopt;
  const SeenState standing = TRY(slot_.change(edit_applying, remembered));
  TRY(keep({standing.state.value(), standing.version, copy_ ? copy_->stamp : ""}));
  return *standing.state;
}

Status OwnState::stage(BuildState carried) {
  carried.generation = record_.generation;
  if (copy_ && is_newer(copy_->state, carried)) return {};
  return keep({.state = carried, .version = copy_ ? copy_->version : "", .is_staged = true});
}

}  // namespace rehome::builds
