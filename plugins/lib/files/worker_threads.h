// Jobs that run side by side, and whose results one thread takes in the order in which it added them.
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

// The threads last as long as this does. With one for each job, large buffers would pass through many of
// malloc's arenas, and each would keep its share.
template <class T>
class OrderedWork {
 public:
  explicit OrderedWork(size_t width) : width_(width) {}

  bool empty() const { return results_.empty(); }
  // Whether as many results are untaken as there are threads. Adding no more then bounds the memory.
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

  // Waits for the oldest result.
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
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::packaged_task<T()>> jobs_;
  // Last, because its destruction waits for the jobs, which use the members above.
  std::vector<std::jthread> threads_;
};

// Runs `work` on a thread of low priority, which the threads and processes that it starts inherit. It still
// gets a tenth of a busy core. Only root could take the priority back, so the calling thread will not do.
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

template <class Work>
auto in_background_if(bool app_serves, const Work& work) {
  return app_serves ? in_background(work) : work();
}

}  // namespace rehome
