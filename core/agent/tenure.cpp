#include "core/agent/tenure.h"

#include <fcntl.h>
#include <unistd.h>

#include <set>
#include <thread>

namespace rehome {
namespace {

// Commands take the lock for a moment to see whether an agent runs, and a killed agent takes one to end.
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

// One that fails does not leave the others unsynced.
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

Result<std::unique_ptr<Tenure>> Tenure::begin(const Disk& disk) {
  Result<FileLock> lock = take_agent_lock(disk);
  if (failed_with(lock, Code::conflict)) {
    return failure(Code::conflict, "another agent holds the lock on {}; a data_dir has one agent",
                   disk.root());
  }
  return std::make_unique<Tenure>(TRY(std::move(lock)), TRY(File::open(disk.agent_lock(), O_WRONLY)));
}

Tenure::~Tenure() {
  if (has_taken_over_) static_cast<void>(file_.resize(0));
}

Status Tenure::take_over(const std::vector<Path>& places) {
  const bool was_cut_short = TRY(file_.status()).st_size > 0;
  TRY(was_cut_short ? sync_file_systems(places) : file_.resize(1));
  has_taken_over_ = true;
  return {};
}

}  // namespace rehome
