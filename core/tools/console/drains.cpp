#include "core/tools/console/drains.h"

#include "core/agent/waker.h"
#include "core/host/wiring.h"
#include "core/tools/operations/store_move_api.h"

namespace rehome::console {
namespace {

constexpr Duration between_drain_steps = 250ms;

}  // namespace

Refusable<DrainProgress> Drains::start(Task& task, const BoxName& box, const DrainRequest& request,
                                       const std::string& operator_name) {
  if (request.to.empty())
    return refuse(RefusalCode::invalid_destination, "name a box or a region to drain {} to", box);
  const DrainOptions options{.box = box,
                             .destinations = request.to,
                             .parallel = task.wiring().config().moves.max_moves,
                             .keep_going = request.keep_going};
  const Fleet fleet = TRY(read_fleet(task));
  if (fleet.find(box) == nullptr) return refuse(RefusalCode::no_source_box, "there is no box {}", box);
  TRY(drain_targets(options, fleet));
  TRY(set_cordon(task, box, true));

  const Lock lock(mutex_);
  if (progress_.contains(box) && progress_.at(box).running)
    return refuse(RefusalCode::move_in_flight, "box {} is being drained already; stop that first", box);
  // A thread that this replaces has cleared `running`, and takes the mutex no more.
  threads_[box] =
      std::jthread([this, &wiring = task.wiring(), options, operator_name](const std::stop_token& stop) {
        run(wiring, options, operator_name, stop);
      });
  return progress_[box] = {box, request.to, operator_name};
}

void Drains::stop(const BoxName& box) {
  const Lock lock(mutex_);
  if (const auto thread = threads_.find(box); thread != threads_.end()) thread->second.request_stop();
}

std::vector<DrainProgress> Drains::list() const {
  const Lock lock(mutex_);
  std::vector<DrainProgress> all;
  all.reserve(progress_.size());
  for (const auto& [box, progress] : progress_) all.push_back(progress);
  return all;
}

void Drains::run(Wiring& wiring, const DrainOptions& options, const std::string& operator_name,
                 const std::stop_token& stop) {
  Task task(wiring, cancel_.get_token());
  const Refusable<void> ended = advance_to_end(task, options, operator_name, stop);
  const Lock lock(mutex_);
  DrainProgress& progress = progress_.at(options.box);
  progress.running = false;
  progress.trouble = ended ? "" : ended.error().error;
}

// `stop` is honoured between two steps, and does not cancel `task`. A start that was cancelled halfway could
// leave a slot of the move lock taken.
Refusable<void> Drains::advance_to_end(Task& task, const DrainOptions& options,
                                       const std::string& operator_name, const std::stop_token& stop) {
  StoreMoveApi api(task, operator_name + std::string(drain_operator_suffix));
  Drain drain = TRY(Drain::prepare(task, api, options));
  for (Waker pause; !stop.stop_requested(); pause.sleep(stop, between_drain_steps)) {
    const Refusable<bool> has_more = drain.advance();
    if (!has_more && has_more.error().code != RefusalCode::store_unavailable)
      return tl::unexpected(has_more.error());
    const Lock lock(mutex_);
    DrainProgress& progress = progress_.at(options.box);
    progress.instances = drain.instances();
    progress.trouble = has_more ? "" : has_more.error().error;
    if (has_more && !*has_more) return {};
  }
  return refuse(RefusalCode::failed, "it was stopped, and the moves that were in flight go on by themselves");
}

}  // namespace rehome::console
