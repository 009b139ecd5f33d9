// In-memory state that a role keeps between its passes in one move. The sealer and the landing use it for
// what must not survive a restart of the agent. What must survive belongs in a Journal.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// Holds one T for each host. All methods are thread-safe.
template <class T>
class MoveMemory {
 public:
  using HostLock = std::unique_lock<std::recursive_mutex>;

  // Locks the host's T for this thread. The agent makes one call at a time about a host, so the lock is
  // normally free. If another thread has it, this returns a `wait` error instead of blocking.
  Result<HostLock> try_lock(const HostName& host) {
    const Lock lock(mutex_);
    HostLock held(hosts_[host].mutex, std::try_to_lock);
    if (!held) return waiting(Code::conflict, "another call about {} is under way", host);
    return held;
  }

  // Returns the T of the record's move, which starts as a default T. The record must have a move. The hook
  // call that uses the result must hold the host's lock, though it may share the result with its own threads.
  T& of(const Record& record) {
    const Lock lock(mutex_);
    Memory& memory = hosts_[record.host];
    if (std::exchange(memory.move, record.move.value().id) != record.move->id || !memory.kept)
      memory.kept = std::make_unique<T>();
    return *memory.kept;
  }

  // Frees the T of the move with the id `move`, which has ended. The caller must hold the host's lock.
  void forget(const HostName& host, const std::string& move) {
    const Lock lock(mutex_);
    if (Memory& memory = hosts_[host]; memory.move.str() == move) memory.kept.reset();
  }

 private:
  struct Memory {
    // Guards `kept`. It is recursive because a role calls hooks that its own plugin provides.
    std::recursive_mutex mutex;
    MoveId move;
    std::unique_ptr<T> kept;
  };

  Mutex mutex_;
  std::map<HostName, Memory> hosts_ GUARDED_BY(mutex_);
};

}  // namespace rehome
