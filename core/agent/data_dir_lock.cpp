#include "core/agent/data_dir_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <set>
#include <thread>

namespace rehome {
namespace {

// Retries for a second, because commands take the lock briefly to see whether an agent runs, and a killed
// agent takes a moment to end.
Result<FileLock> take_agent_lock(const Disk& disk) {
  for (const Deadline patience(1s);; std::this_thread::sleep_for(10ms)) {
    Result<FileLock> lock = FileLock::try_take(disk.agent_lock());
    if (!failed_with(lock, Code::conflict) || patience.passed()) return lock;
  }
}

Status sync_file_system(const Path& place, std::set<dev_t>& synced) {
  const File directory = TRY(File::open(nearest_present(place), O_RDONLY));
  const bool is_new = synced.insert(TRY(directory.status()).st_dev).second;
  return is_new ? directory.sync_file_system() : Status();
}

// Tries every place even after an error, and returns the first error.
Status sync_file_systems(const std::vector<Path>& places) {
  std::set<dev_t> synced;
  Status all;
  for (const Path& place : places) {
    const Status one = sync_file_system(place, synced);
    if (all) all = one;
  }
  return all;
}

}  // namespace

Result<std::unique_ptr<DataDirLock>> DataDirLock::take(const Disk& disk) {
  Result<FileLock> lock = take_agent_lock(disk);
  if (failed_with(lock, Code::conflict)) {
    return failure(Code::conflict, "another agent holds the lock on {}; a data_dir has one agent",
                   disk.root());
  }
  return std::make_unique<DataDirLock>(TRY(std::move(lock)), TRY(File::open(disk.agent_lock(), O_WRONLY)));
}

DataDirLock::~DataDirLock() {
  if (is_synced_) static_cast<void>(file_.resize(0));
}

Status DataDirLock::sync_after_crash(const std::vector<Path>& places) {
  const bool has_crashed = TRY(file_.status()).st_size > 0;
  TRY(has_crashed ? sync_file_systems(places) : file_.resize(1));
  is_synced_ = true;
  return {};
}

bool has_running_agent(const Disk& disk) {
  return is_present(disk.agent_lock()).value_or(true) && !FileLock::try_take(disk.agent_lock());
}

}  // namespace rehome
