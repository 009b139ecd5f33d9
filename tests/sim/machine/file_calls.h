// What the stand-ins for the C library's file functions share.
#pragma once

#include <cerrno>
#include <string_view>

#include "tests/sim/machine/scheduler.h"
#include "tests/sim/machine/stand_in.h"

namespace rehome::sim {

// A simulated process finds /box, /proc and /dev on its machine's disk. The rest, with the plugins, is real.
bool is_simulated(int directory, const char* path);
inline bool is_simulated(int descriptor) { return descriptor >= Descriptors::first; }

inline SimulatedDisk& own_disk() { return Scheduler::caller()->machine->disk; }
inline Descriptors& own_descriptors() { return Scheduler::caller()->descriptors; }

// Comes before each operation. Others may get a turn, and the process may die. False, with errno, for a
// fault.
bool may_do(FileOperation operation);
// Null, with errno, for a fault or a descriptor that is not open.
OpenFile* file_for(FileOperation operation, int descriptor);

struct Lookup {
  int error = 0;  // Of the way there. An absent last name is none.
  Slot slot;
  Inode* inode = nullptr;

  // For a call that needs something to be there, or nothing.
  int error_if_absent() const { return error != 0 || inode != nullptr ? error : ENOENT; }
  int error_if_present() const { return error != 0 || inode == nullptr ? error : EEXIST; }
};

// `flags` may have AT_SYMLINK_NOFOLLOW.
Lookup look_up(int directory, std::string_view path, int flags);
// The same after `may_do`, whose fault becomes the error.
Lookup look_up_for(FileOperation operation, int directory, std::string_view path, int flags);

// SQLite shares locks between the connections of a real process. This makes it tell simulated ones apart.
void prepare_sqlite();

}  // namespace rehome::sim
