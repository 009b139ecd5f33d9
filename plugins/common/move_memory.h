// What a role keeps in mind between its passes in a move, and must not find again after a restart.
#pragma once

#include <map>
#include <mutex>

#include "sdk/model/record.h"

namespace rehome {

template <class T>
class MoveMemory {
 public:
  // A new move finds a new T. The agent makes one call at a time about a host, so that call may use it
  // freely.
  T& of(const Record& record) {
    const std::lock_guard lock(mutex_);
    auto& [move, kept] = hosts_[record.host];
    if (std::exchange(move, record.move.value().id) != record.move->id) kept = T();
    return kept;
  }

 private:
  std::mutex mutex_;
  std::map<HostName, std::pair<MoveId, T>> hosts_;
};

}  // namespace rehome
