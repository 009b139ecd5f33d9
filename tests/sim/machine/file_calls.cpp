#include "tests/sim/machine/file_calls.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <charconv>
#include <climits>

namespace rehome::sim {
namespace {

constexpr std::string_view by_descriptor = "/proc/self/fd/";
constexpr int most_symlinks = 40;

// Takes the descriptor's number, and the slash after it, off a path that begins with `by_descriptor`.
int take_descriptor(std::string_view& path) {
  int number = -1;
  path = {std::from_chars(path.begin() + by_descriptor.size(), path.end(), number).ptr, path.end()};
  if (!path.empty()) path.remove_prefix(1);
  return number;
}

int error_in_searching(const Inode* directory, std::string_view name) {
  if (directory == nullptr) return ENOENT;
  if (!directory->is_directory()) return ENOTDIR;
  return name.size() > NAME_MAX ? ENAMETOOLONG : 0;
}

Lookup walk(Inode* from, std::string_view path, bool follows_last, int symlinks) {
  Lookup at{.inode = path.starts_with('/') ? &own_disk().root() : from};
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), name.size() + 1));
    if (name.empty()) continue;
    if (const int error = error_in_searching(at.inode, name)) return {error};
    if (name == "." || name == "..") {
      at = {.inode = name == "." ? at.inode : at.inode->parent};
      continue;
    }
    if (at.inode->names == 0) return {ENOENT};
    at = {0, {at.inode, std::string(name)}, at.inode->child(name)};
    if (at.inode == nullptr || !at.inode->is_symlink() || (path.empty() && !follows_last)) continue;
    if (symlinks == most_symlinks) return {ELOOP};
    at = walk(at.slot.directory, at.inode->now.bytes, true, symlinks + 1);
    if (at.error != 0) return at;
  }
  return at;
}

// What SQLite maps is an inode's own memory.
int leave_mapped(void* /*address*/, size_t /*size*/) { return 0; }

int fstat_apart(int descriptor, struct stat* found) {
  const int result = ::fstat(descriptor, found);
  if (const Process* process = Scheduler::caller()) found->st_dev = static_cast<dev_t>(process->id);
  return result;
}

}  // namespace

bool is_simulated(int directory, const char* path) {
  if (Scheduler::caller() == nullptr) return false;
  std::string_view name = path;
  if (!name.starts_with('/')) return is_simulated(directory);
  if (name.starts_with(by_descriptor)) return is_simulated(take_descriptor(name));
  const std::string_view top = name.substr(0, name.find('/', 1));
  return top == "/" || top == "/box" || top == "/proc" || top == "/dev";
}

bool may_do(FileOperation operation) {
  scheduler().spend(1us);
  if (dice().one_in(64)) scheduler().sleep(dice().between(10us, 2ms));
  const auto& fault = Scheduler::caller()->before_file_operation;
  const int number = fault ? fault(operation) : 0;
  return number == 0 || failing_with(number) == 0;
}

OpenFile* file_for(FileOperation operation, int descriptor) {
  if (!may_do(operation)) return nullptr;
  OpenFile* file = own_descriptors().find(descriptor).get();
  if (file == nullptr) errno = EBADF;
  return file;
}

Lookup look_up(int directory, std::string_view path, int flags) {
  if (path.empty()) return {ENOENT};
  if (path.size() >= PATH_MAX) return {ENAMETOOLONG};
  if (path.starts_with(by_descriptor)) directory = take_descriptor(path);
  const std::shared_ptr<OpenFile> from = own_descriptors().find(directory);
  if (!from && !path.starts_with('/')) return {EBADF};
  return walk(from ? from->inode : nullptr, path, (flags & AT_SYMLINK_NOFOLLOW) == 0, 0);
}

Lookup look_up_for(FileOperation operation, int directory, std::string_view path, int flags) {
  if (path.starts_with("/proc/sys")) return look_up(directory, path, flags);
  return may_do(operation) ? look_up(directory, path, flags) : Lookup{errno};
}

void prepare_sqlite() {
  // A thread that is killed must leave no mutex of SQLite's locked.
  sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
  sqlite3_vfs* files = sqlite3_vfs_find(nullptr);
  files->xSetSystemCall(files, "munmap", reinterpret_cast<sqlite3_syscall_ptr>(leave_mapped));
  files->xSetSystemCall(files, "fstat", reinterpret_cast<sqlite3_syscall_ptr>(fstat_apart));
}

}  // namespace rehome::sim
