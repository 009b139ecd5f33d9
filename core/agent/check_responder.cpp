#include "core/agent/check_responder.h"

#include <algorithm>
#include <set>

#include "core/agent/app_checks.h"
#include "core/protocol/dry_run_messages.h"
#include "core/protocol/locate.h"
#include "sdk/internal/box/instance_user.h"

namespace rehome {
namespace {

constexpr int most_at_once = 16;
constexpr Duration longest_check = 30min;
// A question or reply of this age was left by a dry run that was interrupted.
constexpr Duration abandoned_after = longest_check + 1min;

// Runs the checks that the agent itself makes before it calls a role, and then those of the role's plugin.
Result<CheckAnswer> run_checks(Task& task, const DiskId& disk, const CheckQuestion& question) {
  const Config& config = task.wiring().config();
  const Record& record = question.record;
  if (!record.move) return failure(Code::invalid, "the question describes no move");
  const bool is_source = question.part == Part::source;
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {record.host})).row;
  Instance instance = locate_instance(config, record.host, record.app, row);
  find_own_user(Disk(config.box.data_dir), record.incarnation, instance);
  if (!is_source) TRY(require_runnable(instance));
  if (is_source && row) TRY(check_data_in_one_place(config, *row));

  CheckAnswer answer = TRY(task.call(is_source ? hooks::source_check : hooks::landing_check,
                                     {record, instance, disk, question.source}));
  if (!row) instance.port = instance.app.ports.first;
  const std::string unguarded = check_runtime(task, instance).value_or(RuntimeWarnings()).unguarded;
  if (!unguarded.empty()) answer.unmet.push_back({guard_check, ItemStatus::failed, unguarded});
  return answer;
}

Status respond(AgentServices& services, const ObjectAddress& address, const std::stop_token& stop) {
  ScopedTask scoped(services.wiring, stop);
  Task& task = scoped.task();
  const Key key = TRY(Key::load(services.box.key_file));
  const std::optional<CheckQuestion> question = TRY(get_check_message<CheckQuestion>(task, key, address));
  if (!question) return {};

  // Writes empty replies while the checks run. Ending this thread does not cancel a write, because a
  // cancelled write could still land after the answer and replace it.
  std::jthread keepalive([&](const std::stop_token& done) {
    Waker never;
    for (never.sleep(done, check_heartbeat); !done.stop_requested(); never.sleep(done, check_heartbeat))
      static_cast<void>(
          put_check_message(ScopedTask(services.wiring, stop).task(), key, reply_to(address), CheckReply()));
  });
  Task bounded(task, longest_check);
  Result<CheckAnswer> answer = run_checks(bounded, services.disk_id, *question);
  keepalive = {};
  TRY(task.check_not_cancelled());
  if (!answer) {
    task.log(Level::warning, text("{}: a dry run: {}", question->record.host, answer.error()));
    answer = CheckAnswer{.unmet = {{"check", ItemStatus::failed, answer.error().reason}}};
  }
  return put_check_message(task, key, reply_to(address), CheckReply{*answer});
}

}  // namespace

void CheckResponder::begin(const ObjectAddress& question, Seen& seen) {
  seen.is_at_work = true;
  seen.thread = std::jthread([this, question, &seen](const std::stop_token& stop) {
    if (const Status done = respond(services_, question, stop); !done && !stop.stop_requested())
      services_.wiring.current()->log().write(Level::warning,
                                              text("a dry run gets no answer: {}", done.error()));
    seen.is_at_work = false;
  });
}

Status CheckResponder::answer_new_questions(Task& task) {
  std::set<std::string> present;
  for (const ListedObject& object :
       TRY(task.call(hooks::store_list, {"", check_folder(services_.box.name)})).objects)
    present.insert(object.key);
  for (auto& [key, seen] : seen_) {
    if (!present.contains(key)) seen.thread.request_stop();
  }
  std::erase_if(
      seen_, [&](const auto& entry) { return !present.contains(entry.first) && !entry.second.is_at_work; });

  auto at_work =
      std::ranges::count_if(seen_, [](const auto& entry) { return entry.second.is_at_work.load(); });
  for (const std::string& key : present) {
    const ObjectAddress address{"", key};
    Seen& seen = seen_[key];
    if (seen.age.elapsed() > abandoned_after) {
      TRY(task.call(hooks::store_remove, address));
    } else if (key.ends_with(question_suffix) && !seen.thread.joinable() &&
               !present.contains(reply_to(address).key) && at_work < most_at_once) {
      begin(address, seen);
      ++at_work;
    }
  }
  return {};
}

}  // namespace rehome
