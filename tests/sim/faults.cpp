#include "tests/sim/faults.h"

#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

// Undoes a piece of damage. Empty if there was nothing to damage.
using Repair = std::function<void()>;

Inode* app_file(Box& box, std::string_view path) {
  return box.runs_app() ? nullptr : box.peek(text("instances/{}/data{}", host, path));
}

// Somebody changes a mode in the sealed copy.
Repair change_source_copy(const Move& move) {
  Inode* file = app_file(*world().find(move.source), "/newest");
  if (file == nullptr || !move.seal || move.state == State::reverting) return {};
  const auto set_bit = [file](bool is_set) {
    mode_t& mode = file->now.attributes.mode;
    mode = is_set ? mode | S_IXOTH : mode & ~mode_t{S_IXOTH};
    file->touch();
    file->synced.attributes.mode = file->now.attributes.mode;
    file->synced.attributes.changed = file->now.attributes.changed;
  };
  set_bit(true);
  // Undoing a return may have restored the mode already.
  return [set_bit] { set_bit(false); };
}

// Somebody overwrites what has landed. That is for the landing to repair.
Repair change_target_copy(const Move& move) {
  Box& target = *world().find(move.target);
  Inode* file = app_file(target, dice().one_of({"/newest", "/app.db"}));
  if (file == nullptr || move.mode != Mode::offline || move.state != State::landed) return {};
  file->write(file->now.bytes.size() / 2, std::string(file->now.bytes.size() / 2, '\0'));
  return [] {};
}

Repair hide_database(const Move& move) {
  Box& target = *world().find(move.target);
  if (app_file(target, "/app.db") == nullptr || move.state != State::rolling_back) return {};
  // Nothing would look for it, and so nobody would bring it back.
  if (move.rollback->recovered || move.is_lost(move.target)) return {};
  // Until it has seen the rollback, the target may still start the app on what it has verified.
  if (target.peek(text("journals/{}/{}.rollback.json", host, move.id)) == nullptr) return {};
  SimulatedDisk& disk = target.machine.disk;
  const Slot place{app_file(target, ""), "app.db"};
  const Slot aside{&disk.root(), "hidden-" + random_hex(4)};
  disk.rename(place, aside);
  disk.sync(disk.root());
  return [&disk, place, aside, id = move.id] {
    // Once the target may have cleaned, the directory is gone or is no longer the database's place.
    const std::optional<Move>& now = world().judge.record().move;
    const bool may_have_cleaned = !now || now->id != id || now->rollback->recovered;
    if (place.directory->names == 0 || (place.directory->is_mount_point && may_have_cleaned)) return;
    disk.rename(aside, place);
    disk.sync(disk.root());
  };
}

Repair rot_segment() {
  std::vector<Store::Object*> segments;
  for (auto& [name, object] : world().store.objects) {
    if (name.find(" lanes/") != std::string::npos && !object.bytes.empty()) segments.push_back(&object);
  }
  if (segments.empty()) return {};
  Store::Object* segment = dice().pick(segments);
  const auto flip = [segment, version = segment->version, at = dice().below(segment->bytes.size())] {
    if (segment->version == version) segment->bytes[at] ^= 1;
  };
  flip();
  return flip;
}

// A stop report that was made without the database stands, so mending may not be enough.
Damage damage_by(Fault fault) {
  if (fault == Fault::target_copy_changed) return Damage::repairable;
  return fault == Fault::database_hidden ? Damage::lasting : Damage::mendable;
}

}  // namespace

bool fits(Fault fault, Moment moment) {
  if (fault == Fault::full_disk || fault == Fault::io_error_then_power_loss)
    return moment == Moment::file_growth;
  if (fault == Fault::io_error) return moment >= Moment::file_read;
  // Nothing that lasts has changed since the moment before.
  return moment != Moment::file_read;
}

bool Faults::damage(Fault fault) {
  const std::optional<Move>& move = world().judge.record().move;
  if (!move) return false;
  Repair repair;
  if (fault == Fault::source_copy_changed) repair = change_source_copy(*move);
  if (fault == Fault::target_copy_changed) repair = change_target_copy(*move);
  if (fault == Fault::database_hidden) repair = hide_database(*move);
  if (fault == Fault::segment_rotten) repair = rot_segment();
  if (!repair) return false;
  world().judge.see_damage(damage_by(fault));
  // After its move, a changed copy is the instance as it now is, or is parked.
  repairs_.emplace_back([repair, fault, id = move->id] {
    const std::optional<Move>& now = world().judge.record().move;
    if (fault != Fault::source_copy_changed || (now && now->id == id)) repair();
  });
  return true;
}

void Faults::cut_power_in(Micros delay, Box& box) {
  scheduler().after(delay, [this, &box] {
    if (!is_calm_) strike(Fault::power_loss, box);
  });
}

int Faults::strike(Fault fault, Box& box) {
  if (fault >= Fault::source_copy_changed && !damage(fault)) return 0;
  is_calm_ = false;
  const Micros lasts = duration();
  const Micros until = scheduler().now() + lasts;
  count("fault", name_of(fault));
  world().sleep_judge.see_trouble();
  if (fault == Fault::clock_jump || fault == Fault::unsteady_clock) world().sleep_judge.see_wrong_clock();
  if (fault <= Fault::kill_then_power_loss && box.name() == world().judge.record().holder.str())
    SleepJudge::count_race(fault == Fault::kill_then_power_loss ? "kill" : name_of(fault));
  if (fault == Fault::partition || fault == Fault::unreliable_store) {
    box.store_faults_end = std::max(box.store_faults_end, until);
  } else if (fault != Fault::stray) {
    box.own_faults_end = std::max(box.own_faults_end, until);
  }
  tell("FAULT {} on {}, for {} ms", fault, box.name(), lasts / 1ms);
  if (fault == Fault::kill || fault == Fault::power_loss || fault == Fault::kill_then_power_loss)
    scheduler().after(lasts, [&box] { box.start(); });
  switch (fault) {
    // By then the next agent has built on what this one had not synced.
    case Fault::kill_then_power_loss:
      cut_power_in(lasts + dice().between(50ms, 1s), box);
      [[fallthrough]];
    case Fault::kill:
      box.kill_agent();
      break;
    case Fault::restart:
      box.end_agent();
      break;
    case Fault::power_loss:
      box.cut_power();
      break;
    case Fault::freeze:
      box.machine.frozen_until = until;
      if (Scheduler::caller() != nullptr) scheduler().sleep(1us);
      break;
    case Fault::partition:
      box.cut_off_until = until;
      break;
    case Fault::unreliable_store:
      box.unreliable_until = until;
      break;
    case Fault::full_disk:
      box.disk_full_until = until;
      break;
    // By then the next try has built on what a failed sync left.
    case Fault::io_error_then_power_loss:
      cut_power_in(dice().between(20ms, 400ms), box);
      [[fallthrough]];
    case Fault::io_error:
      return EIO;
    case Fault::clock_jump:
      box.clock_offset = std::chrono::ceil<Duration>(dice().between(1s, 2h)) * dice().one_of({-1, 1});
      break;
    case Fault::unsteady_clock:
      box.unsteady_until = until;
      break;
    case Fault::app_crash:
      box.kill_app();
      break;
    case Fault::sickness:
      box.sick_until = until + 2s;
      break;
    case Fault::stray:
      box.stray_until = until;
      break;
    default:
      break;
  }
  return 0;
}

void Faults::mend() {
  if (!repairs_.empty()) tell("the damage is mended");
  for (const auto& repair : std::exchange(repairs_, {})) repair();
  world().judge.see_mending();
}

void Faults::calm() {
  is_calm_ = true;
  mend();
  world().desk->cut_off_until = world().desk->unreliable_until = 0us;
  world().desk->clock_offset = 0ms;
  world().store.spoils_evicted_until = 0us;
  for (Box& box : world().boxes) {
    box.cut_off_until = box.unreliable_until = box.disk_full_until = box.sick_until = box.stray_until = 0us;
    box.machine.frozen_until = box.unsteady_until = 0us;
    box.clock_offset = 0ms;
    box.start();
  }
}

}  // namespace rehome::sim
