#include "tests/sim/machine/disk.h"

#include "tests/sim/machine/scheduler.h"

namespace rehome::sim {
namespace {

constexpr size_t sector_size = 512;

// The kernel stamps files by a clock that only ticks.
timespec file_time() {
  constexpr Micros tick = 4ms;
  return timespec_of(scheduler().wall_time() / tick * tick + 1us);
}

void write_sector(Inode& inode, size_t sector) {
  const size_t start = sector * sector_size;
  const size_t end = std::min({start + sector_size, inode.now.bytes.size(), inode.synced.bytes.size()});
  if (start < end) inode.now.bytes.copy(&inode.synced.bytes[start], end - start, start);
}

void sync_content(Inode& inode) {
  inode.synced.attributes = inode.now.attributes;
  inode.synced.bytes.resize(inode.now.bytes.size());
  for (const size_t sector : std::exchange(inode.dirty_sectors, {})) write_sector(inode, sector);
}

void tear(Inode& inode, Dice& dice) {
  if (dice.one_in(2)) inode.synced.attributes = inode.now.attributes;
  if (dice.one_in(2)) inode.synced.bytes.resize(inode.now.bytes.size());
  const auto odds = dice.one_of<uint64_t>({0, 1, 2});
  for (const size_t sector : inode.dirty_sectors) {
    if (dice.one_in(odds)) write_sector(inode, sector);
  }
}

void count_names(Inode& directory) {
  for (const auto& [name, child] : directory.now.entries) {
    ++child->names;
    child->parent = &directory;
    count_names(*child);
  }
}

}  // namespace

Inode* Inode::child(std::string_view name) const {
  const auto found = now.entries.find(name);
  return found != now.entries.end() ? found->second : nullptr;
}

struct stat Inode::status() const {
  struct stat found {};
  found.st_dev = 1;
  found.st_ino = number;
  found.st_nlink = names;
  found.st_mode = now.attributes.mode;
  found.st_uid = now.attributes.owner;
  found.st_gid = now.attributes.group;
  found.st_size = std::ssize(now.bytes);
  found.st_blksize = 4096;
  found.st_blocks = static_cast<blkcnt_t>((now.bytes.size() + sector_size - 1) / sector_size);
  found.st_atim = found.st_mtim = now.attributes.modified;
  found.st_ctim = now.attributes.changed;
  return found;
}

void Inode::touch() { now.attributes.changed = file_time(); }

void Inode::modify() { now.attributes.modified = now.attributes.changed = file_time(); }

void Inode::write(size_t offset, std::string_view bytes) {
  if (bytes.empty()) return;
  const size_t end = offset + bytes.size();
  if (end > now.bytes.size()) resize(end);
  bytes.copy(&now.bytes[offset], bytes.size());
  for (size_t sector = offset / sector_size; sector * sector_size < end; ++sector)
    dirty_sectors.insert(sector);
  last_writer = Scheduler::caller();
  modify();
}

void Inode::resize(size_t size) {
  // Zeros that take the place of what was cut off have yet to be written.
  const size_t end = std::min(size, synced.bytes.size());
  for (size_t at = now.bytes.size(); at < end; at += sector_size - at % sector_size)
    dirty_sectors.insert(at / sector_size);
  now.bytes.resize(size);
  modify();
}

bool SimulatedDisk::Change::rests_on(const Change& earlier) const {
  const auto shares = [&](const Slot& slot) {
    return slot.directory != nullptr && (slot == earlier.from || slot == earlier.to);
  };
  const bool was_emptied_by_it = to.directory == nullptr && inode == earlier.from.directory;
  return inode == earlier.inode || shares(from) || shares(to) || was_emptied_by_it;
}

void SimulatedDisk::Change::apply(Inode::State Inode::*state) const {
  if (from.directory != nullptr) (from.directory->*state).entries.erase(from.name);
  if (to.directory != nullptr) (to.directory->*state).entries[to.name] = inode;
}

SimulatedDisk::SimulatedDisk() {
  Inode& top = inodes_.emplace_back(Inode{.number = 1, .names = 1});
  top.now.attributes.mode = top.synced.attributes.mode = S_IFDIR | 0755;
  top.parent = &top;
}

void SimulatedDisk::make(const Change& change) {
  if (change.from.directory != nullptr) {
    --change.inode->names;
    change.from.directory->modify();
  }
  if (change.to.directory != nullptr) {
    if (Inode* replaced = change.to.directory->child(change.to.name)) --replaced->names;
    ++change.inode->names;
    change.inode->parent = change.to.directory;
    change.to.directory->modify();
  }
  change.inode->touch();
  change.apply(&Inode::now);
  unsynced_.push_back(change);
}

Inode& SimulatedDisk::create(const Slot& slot, mode_t mode, std::string_view link_target) {
  Inode& made = inodes_.emplace_back(Inode{.number = inodes_.size() + 1, .born = file_time()});
  made.now = {{mode, 0, 0, made.born, made.born}, std::string(link_target)};
  made.synced = made.now;
  link(made, slot);
  return made;
}

void SimulatedDisk::link(Inode& inode, const Slot& slot) { make({&inode, {}, slot}); }

void SimulatedDisk::unlink(const Slot& slot) { make({slot.directory->child(slot.name), slot, {}}); }

void SimulatedDisk::rename(const Slot& from, const Slot& to) {
  make({from.directory->child(from.name), from, to});
}

// Makes the chosen changes last, with all that they rest on.
void SimulatedDisk::commit(std::vector<bool> chosen) {
  for (size_t later = unsynced_.size(); later-- > 0;) {
    for (size_t earlier = 0; chosen[later] && earlier < later; ++earlier) {
      if (!chosen[earlier] && unsynced_[later].rests_on(unsynced_[earlier])) chosen[earlier] = true;
    }
  }
  std::vector<Change> left;
  for (size_t i = 0; i < unsynced_.size(); ++i) {
    if (chosen[i]) {
      unsynced_[i].apply(&Inode::synced);
    } else {
      left.push_back(std::move(unsynced_[i]));
    }
  }
  unsynced_ = std::move(left);
}

void SimulatedDisk::sync(Inode& inode) {
  sync_content(inode);
  if (!inode.is_directory()) return;
  std::vector<bool> chosen;
  chosen.reserve(unsynced_.size());
  for (const Change& change : unsynced_)
    chosen.push_back(change.from.directory == &inode || change.to.directory == &inode);
  commit(std::move(chosen));
}

void SimulatedDisk::sync_all() {
  for (Inode& each : inodes_) sync_content(each);
  for (const Change& change : std::exchange(unsynced_, {})) change.apply(&Inode::synced);
}

void SimulatedDisk::fail_to_write_back() {
  for (Inode& each : inodes_) {
    if (each.last_writer != Scheduler::caller() || each.dirty_sectors.empty()) continue;
    each.dirty_sectors.clear();
    each.has_unreported_error = true;
  }
}

void SimulatedDisk::lose_power(Dice& dice) {
  const auto odds = dice.one_of<uint64_t>({0, 2, 8});
  std::vector<bool> kept(unsynced_.size());
  for (auto&& each : kept) each = dice.one_in(odds);
  commit(std::move(kept));
  unsynced_.clear();
  for (Inode& each : inodes_) {
    if (odds != 0) tear(each, dice);
    each.now = each.synced;
    each.dirty_sectors.clear();
    each.has_unreported_error = false;
    each.names = 0;
  }
  root().names = 1;
  count_names(root());
}

}  // namespace rehome::sim
