// A mutex whose use Clang's thread-safety analysis can check. `./dev lint` runs that analysis.
//
//   Mutex mutex_;
//   int count_ GUARDED_BY(mutex_) = 0;
//   void add_one() REQUIRES(mutex_);
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#ifdef __clang__
#define REHOME_THREAD_ANNOTATION(...) __attribute__((__VA_ARGS__))
#else
#define REHOME_THREAD_ANNOTATION(...)
#endif

// The member may be read or written only while the mutex is held.
#define GUARDED_BY(mutex) REHOME_THREAD_ANNOTATION(guarded_by(mutex))
// The caller of the function must hold the mutex.
#define REQUIRES(...) REHOME_THREAD_ANNOTATION(requires_capability(__VA_ARGS__))

namespace rehome {

// Not recursive. Take it with a Lock.
class REHOME_THREAD_ANNOTATION(capability("mutex")) Mutex {
 public:
  // Tells the analysis that the caller holds the mutex, in a lambda that runs under a Lock. It checks nothing
  // at run time.
  void assume_held() const REHOME_THREAD_ANNOTATION(assert_capability(this)) {}

 private:
  friend class Lock;
  std::mutex mutex_;
};

// Holds a Mutex until it goes out of scope.
class REHOME_THREAD_ANNOTATION(scoped_lockable) Lock {
 public:
  explicit Lock(Mutex& mutex) REHOME_THREAD_ANNOTATION(acquire_capability(mutex)) : lock_(mutex.mutex_) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  // NOLINTNEXTLINE(modernize-use-equals-default): a defaulted destructor cannot carry the annotation.
  ~Lock() REHOME_THREAD_ANNOTATION(release_capability()) {}

  // These release the mutex for a while, and take it again.
  void unlock() REHOME_THREAD_ANNOTATION(release_capability()) { lock_.unlock(); }
  void lock() REHOME_THREAD_ANNOTATION(acquire_capability()) { lock_.lock(); }

  // Each releases the mutex while it waits, and may return early. Call it in a loop that tests the condition:
  // the analysis cannot see that a predicate would run with the mutex held.
  void wait(std::condition_variable& changed) { changed.wait(lock_); }
  // Both return false if the time ran out.
  bool wait_until(std::condition_variable& changed, std::chrono::steady_clock::time_point deadline) {
    return changed.wait_until(lock_, deadline) == std::cv_status::no_timeout;
  }
  bool wait_for(std::condition_variable& changed, std::chrono::milliseconds longest) {
    return changed.wait_for(lock_, longest) == std::cv_status::no_timeout;
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace rehome
