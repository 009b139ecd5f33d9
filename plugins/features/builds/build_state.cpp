#include "plugins/features/builds/build_state.h"

#include "plugins/features/builds/catalogue.h"
#include "plugins/features/builds/choice.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/lease.h"

namespace rehome::builds {
namespace {

constexpr int most_tries = 3;

}  // namespace

BuildState new_state(const Record& record) { return {record.host, record.incarnation, 1}; }

std::string states_prefix_of(const BoxName& box) { return text("build-states/{}/", box); }

Path build_lock_file(const BoxInfo& box, const HostName& host) {
  return Disk(box.data_dir).live_link(host).replace_filename("lock");
}

StoredBuildState::StoredBuildState(Context& context, const Key& key, const Record& record, std::string store,
                                   const BoxName& box)
    : context_(context),
      key_(key),
      incarnation_(record.incarnation),
      address_{std::move(store), text("{}{}.age", states_prefix_of(box), record.host)} {}

Result<VersionedState> StoredBuildState::read() const {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context_, address_));
  if (!stored) return VersionedState();
  const BuildState state = TRY(decrypt_object<BuildState>(key_, address_, stored->bytes));
  return VersionedState{state.incarnation == incarnation_ ? std::optional(state) : std::nullopt,
                        stored->version};
}

Result<VersionedState> StoredBuildState::change(const Edit& edit,
                                                const std::optional<VersionedState>& remembered) const {
  int tries = 0;
  if (remembered) {
    const Result<BuildState> next = edit(remembered->state);
    if (next && *next != remembered->state) {
      if (Result<VersionedState> written = write(*remembered, *next)) return written;
      ++tries;
    }
  }
  while (true) {
    const VersionedState present = TRY(read());
    const BuildState next = TRY(edit(present.state));
    if (next == present.state) return present;
    Result<VersionedState> written = write(present, next);
    if (written) return written;
    if (++tries < most_tries) continue;
    const Error& error = written.error();
    return Failure(
        Error{error.outcome == Outcome::unknown ? Outcome::unknown : Outcome::wait, Code::unavailable,
              text("the build state {} cannot be written: {}", address_.key, error.reason), error.cause});
  }
}

Result<VersionedState> StoredBuildState::write(const VersionedState& present, BuildState next) const {
  ++next.counter;
  const auto over = present.version.empty() ? std::nullopt : std::optional(StoredBytes{"", present.version});
  std::string version = TRY(put_over(context_, address_, over, encrypt_object(key_, address_, next))).version;
  return VersionedState{std::move(next), std::move(version)};
}

LocalBuildState::LocalBuildState(Call& call, const Key& key, const Record& record, FileLock lock)
    : call_(call),
      record_(record),
      stored_(call, key, record, lease_store(call.box()), call.box().name),
      lock_(std::move(lock)) {}

Result<LocalBuildState> LocalBuildState::open(Call& call, const Key& key, const Record& record) {
  const Path lock = build_lock_file(call.box(), record.host);
  TRY(make_directories(lock.parent_path(), passable_directory));
  LocalBuildState local(call, key, record, TRY(FileLock::take(lock)));
  local.copy_ = TRY(call.call(hooks::registry_build_copy, {record.host})).copy;
  if (local.copy_ && local.copy_->state.incarnation != record.incarnation) local.copy_.reset();
  return local;
}

Result<BuildState> LocalBuildState::effective_state(const std::optional<BuildState>& stored) const {
  if (copy_ && !(stored && is_newer(*stored, copy_->state))) return copy_->state;
  if (stored) return copy_ && copy_->is_staged ? with_unstored_start(*stored, copy_->state) : *stored;
  if (record_.generation == new_state(record_).generation) return new_state(record_);
  return failure(
      Code::not_found,
      "the build state is missing, and the instance has moved, so any build may have had its data; say which "
      "with `rehome build pin {} VERSION --allow-older`",
      record_.host);
}

Status LocalBuildState::save_copy(const BuildCopy& copy) {
  if (copy != copy_) TRY(call_.call(hooks::registry_set_build_copy, copy));
  copy_ = copy;
  return {};
}

Status LocalBuildState::refresh(const std::optional<std::string>& stamp) {
  const Result<VersionedState> seen = stored_.read();
  if (!seen) {
    std::optional<BuildCopy> last = copy_;
    if (last) last->unread = true;
    if (last) TRY(save_copy(*last));
    return Failure(seen.error());
  }
  const BuildState state = TRY(effective_state(seen->state));
  return save_copy({.state = state,
                    .version = seen->version,
                    .stamp = stamp.value_or(copy_ ? copy_->stamp : ""),
                    .is_staged = state != seen->state});
}

Result<BuildState> LocalBuildState::change(const std::function<Result<BuildState>(BuildState)>& edit) {
  const auto edit_effective = [&](const std::optional<BuildState>& stored) -> Result<BuildState> {
    BuildState state = TRY(effective_state(stored));
    state.generation = std::max(state.generation, record_.generation);
    return edit(std::move(state));
  };
  const auto remembered = copy_ ? std::optional(VersionedState{copy_->state, copy_->version}) : std::nullopt;
  const VersionedState stored = TRY(stored_.change(edit_effective, remembered));
  TRY(save_copy({stored.state.value(), stored.version, copy_ ? copy_->stamp : ""}));
  return *stored.state;
}

Status LocalBuildState::stage(BuildState carried) {
  carried.generation = record_.generation;
  if (copy_ && is_newer(copy_->state, carried)) return {};
  return save_copy({.state = carried, .version = copy_ ? copy_->version : "", .is_staged = true});
}

}  // namespace rehome::builds
