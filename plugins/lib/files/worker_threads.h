// Runs bulk work, such as hashing and compression, on other threads: in parallel, or at a low priority.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace rehome {

// Runs jobs on up to `width` threads, and returns their results in the order in which the jobs were added.
// Only one thread may call its methods. The destructor waits for all jobs.
//
// The threads live as long as this object. With a new thread for each job, large buffers would pass through
// many of malloc's arenas, and each arena would keep some of that memory.
template <class T>
class OrderedWork {
 public:
  explicit OrderedWork(size_t width) : width_(width) {}

  bool empty() const { return results_.empty(); }
  // Returns true if as many results are outstanding as there are threads. To bound its memory, a caller then
  // takes a result before it adds a job.
  bool full() const { return results_.size() >= width_; }
  bool next_is_ready() const {
    return !empty() && results_.front().wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  template <class Job>
  void add(Job job) {
    std::packaged_task<T()> task(std::move(job));
    results_.push_back(task.get_future());
    if (threads_.size() < std::min(width_, results_.size())) {
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(task));
    added_.notify_one();
  }

  // Waits for the oldest job and returns its result. Requires `!empty()`.
  T take() {
    std::future<T> result = std::move(results_.front());
    results_.pop_front();
    return result.get();
  }

 private:
  void work(const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      if (!added_.wait(lock, stop, [this] { return !jobs_.empty(); })) return;
      std::packaged_task<T()> task = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      task();
    }
  }

  size_t width_;
  std::deque<std::future<T>> results_;
  // Guards `jobs_`. It is a std::mutex because the wait takes a stop token.
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::packaged_task<T()>> jobs_;
  // Last, because its destruction waits for the jobs, which use the members above.
  std::vector<std::jthread> threads_;
};

// Runs `work` on a new thread of low priority, waits for it, and returns its result. This leaves the cores to
// an app that is serving, though the work still gets a tenth of a busy core. Threads and processes that
// `work` starts inherit the priority. A new thread is needed because only root could raise the caller's
// priority again.
template <class Work>
auto in_background(const Work& work) {
  constexpr int niceness = 10;
  return std::async(std::launch::async,
                    [&] {
                      const auto thread = static_cast<id_t>(::gettid());
                      ::setpriority(PRIO_PROCESS, thread, ::getpriority(PRIO_PROCESS, thread) + niceness);
                      return work();
                    })
      .get();
}

// Lowers the priority only if the app is serving. Otherwise `work` runs on the calling thread.
template <class Work>
auto in_background_if(bool app_serves, const Work& work) {
  return app_serves ? in_background(work) : work();
}

}  // namespace rehome
