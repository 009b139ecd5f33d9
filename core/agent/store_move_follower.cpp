#include "core/agent/store_move_follower.h"

#include "core/agent/deployment.h"
#include "core/protocol/store_move.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/keys.h"

namespace rehome {

Status redirect_store(const Config& config, const std::string& url) {
  const Disk disk(config.box.data_dir);
  // The agent and a command on its box may both write it.
  const FileLock lock = TRY(FileLock::take(disk.root() / "disk.lock"));
  return save_document(disk.store_redirect(), StoreRedirect{config.written_store, url});
}

void StoreMoveFollower::note_announcement(const std::string& stamp) {
  if (std::exchange(stamp_, stamp) == stamp) return;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    Waker never;
    for (Backoff backoff(500ms, 30s); !stop.stop_requested(); never.sleep(stop, backoff.next())) {
      ScopedTask scoped(wiring_, stop);
      const Status followed = follow(scoped.task());
      if (followed || stop.stop_requested()) return;
      scoped.task().log(Level::warning, text("the store's move cannot be followed: {}", followed.error()));
    }
  });
}

Status StoreMoveFollower::follow(Task& task) {
  const Config& config = task.wiring().config();
  const std::optional<StoreMove> move = TRY(read_store_move(task, TRY(load_box_key(config.box))));
  if (!move || move->state == StoreMoveState::copying) return {};
  const Result<std::string> url = own_url_of(task, *move);
  if (move->state == StoreMoveState::done) {
    TRY(redirect_store(config, TRY(url)));
    TRY(put_bytes(task, {*url, move->arrival_key(config.box.name)}, move->id));
    task.log(Level::info, "the store has moved, so the agent starts anew");
    has_moved_ = true;
    agent_.wake();
    return {};
  }
  const Result<StoreFindings> probed = url.and_then([&](const std::string& own) {
    return probe_store(task, {"new store", own, true});
  });
  if (!probed) task.log(Level::warning, text("the proposed store cannot be used: {}", probed.error()));
  return put_object(task, keys::control(move->answer_key(config.box.name)),
                    StoreMoveAnswer{probed ? "" : probed.error().reason});
}

}  // namespace rehome
