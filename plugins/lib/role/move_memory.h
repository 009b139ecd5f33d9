// What a role keeps in mind between its passes in a move, and must not find again after a restart.
#pragma once

#include <map>
#include <mutex>

#include "sdk/cpp/types/record.h"

namespace rehome {

template <class T>
class MoveMemory {
 public:
  using HostLock = std::unique_lock<std::recursive_mutex>;

  // Every hook that leads to `of` holds one. The agent makes one call at a time about a host; another caller
  // is told to wait.
  Result<HostLock> try_lock(const HostName& host) {
    const std::lock_guard lock(mutex_);
    HostLock turn(hosts_[host].turn, std::try_to_lock);
    if (!turn) return waiting(Code::conflict, "another call about {} is under way", host);
    return turn;
  }

  // A new move finds a new T.
  T& of(const Record& record) {
    const std::lock_guard lock(mutex_);
    Memory& memory = hosts_[record.host];
    if (std::exchange(memory.move, record.move.value().id) != record.move->id) memory.kept = T();
    return memory.kept;
  }

 private:
  struct Memory {
    std::recursive_mutex turn;  // A role calls hooks of its own plugin.
    MoveId move;
    T kept;
  };

  std::mutex mutex_;
  std::map<HostName, Memory> hosts_;
};

}  // namespace rehome
