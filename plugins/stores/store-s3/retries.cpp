#include "plugins/stores/store-s3/retries.h"

namespace rehome::s3 {
namespace {

constexpr Duration first_pause = 20ms;
constexpr int perseverance = 10;
constexpr int most_doublings = 6;

// Between half of the full pause and all of it.
Duration jittered_pause(int failures) {
  const Duration full = first_pause * (1 << std::min(failures, most_doublings));
  const auto chance = static_cast<unsigned char>(random_bytes(1).front());
  return full / 2 + full * chance / 510;
}

}  // namespace

Status Retries::pause_after(const Error& error) {
  in_doubt_ = in_doubt_ || (effect_ == Effect::changes_store && error.outcome == Outcome::unknown);
  if (error.outcome == Outcome::fail || error.code == Code::cancelled) return give_up(error);
  if (failures_ == 0) {
    // In an outage each call tries once, so that callers learn of it at once.
    const Duration usual = bucket_.is_down() ? 0ms : bucket_.retry_for();
    end_ = Deadline(is_precious_ ? perseverance * bucket_.retry_for() : usual);
  }
  const Duration pause = std::max(jittered_pause(failures_++), Duration(error.retry_after_ms));
  if (pause >= end_.left()) {
    bucket_.note_outage();
    return give_up(error);
  }
  // With too little time for another try, the store's trouble says more than the deadline would.
  if (pause >= context_.time_left() && context_.check_not_cancelled()) return give_up(error);
  if (const Status paused = pause_for(context_, pause); !paused) return give_up(paused.error());
  return {};
}

Failure Retries::give_up(Error error) const {
  error.outcome = in_doubt_ ? Outcome::unknown : Outcome::wait;
  return Failure(std::move(error));
}

}  // namespace rehome::s3
