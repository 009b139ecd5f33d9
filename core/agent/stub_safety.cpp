#include "core/agent/stub_safety.h"

#include <algorithm>

#include "core/host/arming.h"
#include "core/protocol/stub_rules.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/env/env_file.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/objects.h"
#include "sdk/internal/store/seals.h"

namespace rehome {
namespace {

// Reads the timers from the seal's carry object. The core needs nothing else of it.
Result<std::vector<Timer>> sealed_timers(Task& task, const Key& key, const Seal& seal) {
  const std::string store = TRY(trusted_url(key, seal.lane.store));
  const std::optional<StoredBytes> stored = TRY(get_expected_bytes(task, {store, seal.carry.key}));
  if (!stored || sha256(stored->bytes) != seal.carry.digest)
    return failure(Code::corrupt, "the staged object {} is missing or not the sealed one", seal.carry.key);
  const std::string plain = TRY(key.decrypt(stored->bytes));
  constexpr int64_t carry_format = 1;
  return TRY(decode<Timers>(TRY(unwrap_document(plain, carry_format)))).timers;
}

bool reads_stubbed(const Report& report, std::string_view id) {
  return std::ranges::any_of(report.findings.items, [&](const Item& item) {
    return item.id == id && item.status == ItemStatus::stubbed;
  });
}

// Nothing in rehome deletes this folder.
Path restore_script(const Config& config, const Record& record) {
  return config.box.data_dir / "restore" / record.host.str() / text("{}.sh", record.move.value().id);
}

}  // namespace

Status check_stubs_allow_move(Task& task, const Record& record) {
  const Move& move = record.move.value();
  const BoxName& here = task.wiring().config().box.name;
  Fleet fleet;
  fleet.boxes[here] = {.box = here, .stubs = stubs_of(task.wiring())};
  std::vector<BoxName> boxes = move.boxes;
  boxes.push_back(move.target);
  std::erase(boxes, here);
  for (const BoxName& box : boxes) {
    // An entry that cannot be read is for the gates to report.
    if (auto entry = read_fleet_entry(task, box).value_or(std::nullopt)) fleet.boxes[box] = std::move(*entry);
  }
  const std::vector<Refusal> objections = objections_to_stubs(fleet, record.app, move);
  if (objections.empty()) return {};
  return failure(Code::not_wired, "{}", objections.front().error);
}

Status save_restore_script(Task& task, const Record& record, const Report& report) {
  const Config& config = task.wiring().config();
  const bool lacks_timers =
      reads_stubbed(report, items::timers.id) || reads_stubbed(report, items::next_due.id);
  const bool lacks_replication = reads_stubbed(report, items::replication.id);
  const Path file = restore_script(config, record);
  if ((!lacks_timers && !lacks_replication) || TRY(is_present(file))) return {};

  const Key key = TRY(Key::load(config.box.key_file));
  const Seal seal = TRY(read_seal(task, key, record));
  const std::string program = "rehome --config " + shell_word(config.file);
  std::string commands;
  for (const Timer& timer : lacks_timers ? TRY(sealed_timers(task, key, seal)) : std::vector<Timer>()) {
    const std::string schedule = timer.cron.empty() ? "--every " + format_duration(timer.every)
                                                    : text("--cron {} --time-zone {}", shell_word(timer.cron),
                                                           shell_word(timer.time_zone));
    commands += text("{} timer add {} {} {} --post {}  # It was next due at {}.\n", program, record.host,
                     timer.name, schedule, shell_word(timer.post), timer.due);
  }
  if (lacks_replication && seal.replication)
    commands += text("{} instance replicate {} --every {}\n", program, record.host,
                     format_duration(*seal.replication));
  if (lacks_replication && seal.replication_off)
    commands += text("{} instance replicate {} --off\n", program, record.host);
  if (commands.empty()) return {};
  TRY(make_directories(file.parent_path(), 0700));
  TRY(write_durably(file, text("# Restores what stubs kept out of move {}. Run it with sh on box {}.\n"
                               "set -e\n{}",
                               seal.move, config.box.name, commands)));
  return task.fault_point("core.restore-script");
}

std::optional<LeftBehind> saved_restore_script(const Task& task, const Record& record) {
  const Config& config = task.wiring().config();
  const Path file = restore_script(config, record);
  if (!is_present(file).value_or(false)) return std::nullopt;
  return LeftBehind{
      config.box.name, file,
      "a stub kept timers or the standby setting from landing; run this with sh to restore them"};
}

HookReply KeepOwnSchedule::take(const Task& caller, std::string_view hook, const Value& args,
                                const Streams& streams, const Forward& forward) {
  const auto is_skipped_by = [&](const Stub& stub) {
    // The next due time follows from the timers.
    const bool follows = hook == hooks::landing_next_due.name && stub.hook == hooks::landing_timers.name;
    return stub.box == move_.target && skips_schedule(stub) && (stub.hook == hook || follows);
  };
  if (std::ranges::any_of(move_.stubs, is_skipped_by)) return {Value(), true};
  return next_.take(caller, hook, args, streams, forward);
}

}  // namespace rehome
