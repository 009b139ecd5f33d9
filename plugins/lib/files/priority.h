// Bulk work that runs beside a serving app leaves it the cores.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <future>

namespace rehome {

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
