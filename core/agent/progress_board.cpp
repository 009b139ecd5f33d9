#include "core/agent/progress_board.h"

#include "core/moves/evidence.h"
#include "sdk/model/keys.h"
#include "sdk/model/objects.h"

namespace rehome {
namespace {

constexpr Duration publishing_interval = 300ms;

}  // namespace

ProgressBoard::ProgressBoard(const Switchboard& switchboard) : switchboard_(switchboard) {
  switchboard.current()->serve(hooks::progress, [this](const Value& args) {
    if (const Result<ProgressStep> step = decode<ProgressStep>(args)) hear(*step);
  });
}

void ProgressBoard::open(const Record& record) {
  const std::lock_guard lock(mutex_);
  lines_[record.host] = {operation_of(record),
                         {switchboard_.current()->config().box.name, record.state()},
                         {},
                         Deadline(publishing_interval)};
}

void ProgressBoard::close(const HostName& host) {
  const std::lock_guard lock(mutex_);
  lines_.erase(host);
}

void ProgressBoard::hear(const ProgressStep& step) {
  std::unique_lock lock(mutex_);
  const auto found = lines_.find(step.host);
  if (found == lines_.end()) return;
  Line& line = found->second;
  if (!step.activity.empty()) {
    line.progress = {line.progress.box, line.progress.state, step.activity, 0, step.total};
    line.began = Time::now();
  }
  line.progress.bytes = std::min(line.progress.bytes + step.advanced, line.progress.total);
  if (line.progress.activity.empty() || !line.quiet.passed()) return;
  line.quiet = Deadline(publishing_interval);
  line.progress.elapsed_ms = (Time::now() - line.began).count();
  const Line copy = line;
  lock.unlock();
  Pass pass(switchboard_);
  Task& task = pass.task();
  static_cast<void>(
      put_object(task, keys::progress(step.host, copy.operation, copy.progress.box), copy.progress));
}

}  // namespace rehome
