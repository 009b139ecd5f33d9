#include "plugins/features/builds/state_slot.h"

#include "plugins/features/builds/sealed_object.h"

namespace rehome::builds {
namespace {

constexpr int most_tries = 3;

}  // namespace

BuildState new_state(const Record& record) { return {record.host, record.incarnation, 1}; }

std::string states_of(const BoxName& box) { return text("build-states/{}/", box); }

StateSlot::StateSlot(Context& context, const Key& key, const Record& record, std::string store,
                     const BoxName& box)
    : context_(context),
      key_(key),
      incarnation_(record.incarnation),
      address_{std::move(store), text("{}{}.age", states_of(box), record.host)} {}

Result<SeenState> StateSlot::read() const {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context_, address_));
  if (!stored) return SeenState();
  const BuildState state = TRY(open_object<BuildState>(key_, address_, stored->bytes));
  return SeenState{state.incarnation == incarnation_ ? std::optional(state) : std::nullopt, stored->version};
}

Result<SeenState> StateSlot::change(const Edit& edit, const std::optional<SeenState>& remembered) const {
  int tries = 0;
  if (remembered) {
    const Result<BuildState> next = edit(remembered->state);
    if (next && *next != remembered->state) {
      if (Result<SeenState> written = write(*remembered, *next)) return written;
      ++tries;
    }
  }
  while (true) {
    const SeenState present = TRY(read());
    const BuildState next = TRY(edit(present.state));
    if (next == present.state) return present;
    Result<SeenState> written = write(present, next);
    if (written) return written;
    if (++tries < most_tries) continue;
    const Error& error = written.error();
    return Failure(
        Error{error.outcome == Outcome::unknown ? Outcome::unknown : Outcome::wait, Code::unavailable,
              text("the build state {} cannot be written: {}", address_.key, error.reason), error.cause});
  }
}

Result<SeenState> StateSlot::write(const SeenState& present, BuildState next) const {
  ++next.counter;
  const auto over = present.version.empty() ? std::nullopt : std::optional(StoredBytes{"", present.version});
  std::string version = TRY(put_over(context_, address_, over, close_object(key_, address_, next))).version;
  return SeenState{std::move(next), std::move(version)};
}

}  // namespace rehome::builds
