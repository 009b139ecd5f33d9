#include "plugins/roles/sealer/round_pacer.h"

namespace rehome::sealer {
namespace {

constexpr int64_t small_round = int64_t{256} << 10U;
// The first round takes long and may be torn. The second is sent while the target applies the first.
constexpr int64_t least_rounds = 2;

// Less data than this is applied too quickly to be worth a round of its own.
constexpr int64_t least_part = int64_t{16} << 20U;

}  // namespace

std::optional<int64_t> budget_of_round(size_t earlier_rounds, int64_t database_bytes, int64_t all_bytes) {
  const int64_t file_bytes = all_bytes - database_bytes;
  const size_t rounds_of_databases = database_bytes >= least_part ? 1 : 0;
  if (file_bytes < least_part || earlier_rounds > rounds_of_databases) return std::nullopt;
  return earlier_rounds < rounds_of_databases ? 0 : file_bytes / 5 * 4;
}

RoundPacer::Advice RoundPacer::advise(bool caught_up, int64_t revision, Moment now, bool is_asleep) {
  if (rounds_ < (is_asleep ? 1 : least_rounds) || revision != revision_) return Advice::send;
  if (!caught_up) return Advice::wait;
  if (is_asleep) return Advice::cut;
  has_caught_up_ = true;
  const auto age = now - sent_at_;
  if (age > stale_after_) {
    stale_after_ *= 2;
    return Advice::send;
  }
  // A round that followed a long one holds the changes of all that time. The cut will have only those since
  // the round began, and takes about as long again to come.
  const std::chrono::duration<double> until_cut = 2 * (age + last_took_);
  const double share = until_cut < last_covered_ ? until_cut / last_covered_ : 1;
  const bool leaves_little = static_cast<double>(last_bytes_) * share <= small_round;
  // Over a slow link, another round would be about as old by the time that the target had confirmed it.
  const bool is_small = leaves_little && (!sizes_.empty() || age < 500ms + 2 * last_took_);
  const bool shrinks = sizes_.size() < 2 || sizes_.back() < sizes_.at(sizes_.size() - 2) / 4 * 3;
  is_enough_ = is_enough_ || is_small || !shrinks;
  return is_enough_ ? Advice::cut : Advice::send;
}

void RoundPacer::note_round(int64_t bytes, Duration took, int64_t revision, Moment now) {
  last_covered_ = rounds_ > 0 ? (now - took) - (sent_at_ - last_took_) : Moment::duration();
  ++rounds_;
  is_enough_ = false;
  revision_ = revision;
  last_bytes_ = bytes;
  last_took_ = took;
  sent_at_ = now;
  if (has_caught_up_) sizes_.push_back(bytes);
}

}  // namespace rehome::sealer
