#include "core/tools/verify/trials.h"

#include "sdk/internal/os/children.h"

#include <sys/wait.h>

#include <array>
#include <condition_variable>
#include <latch>
#include <thread>

namespace rehome::verify {
namespace {

constexpr int repetitions = 3;
constexpr int threads_at_once = 4;
constexpr int cycle_count = 3;
// How long a call runs before it is interrupted, and how long one waits for others to join it.
constexpr Duration moment = 20ms;
constexpr Duration ample = 1h;

// How late a call may be once its time is up.
Duration grace_of(const Bench& bench) { return bench.limit / 5; }

Status plain_calls(Bench& bench) {
  Session session(bench);
  TRY(session.started());
  bench.usual = session.call_each();
  return {};
}

// A service that is out of reach, or slow, for a moment is not the plugin's fault.
bool is_worse(const Reply& reply, const Reply& usual) {
  if (reply.code == Code::unavailable || reply.code == Code::cancelled) return false;
  return reply.outcome != usual.outcome && (usual.outcome == Outcome::ok || reply.outcome == Outcome::fail);
}

Status compare_with_usual(Bench& bench, Vintage vintage, const char* change) {
  bench.vintage = vintage;
  Session session(bench);
  TRY(session.started());
  const std::vector<Reply> replies = session.call_each();
  for (size_t i = 0; i < replies.size(); ++i) {
    if (!is_worse(replies[i], bench.usual.at(i))) continue;
    bench.find(text("{} gave {} ({}) {}", replies[i].hook, replies[i].outcome, replies[i].reason, change));
  }
  return {};
}

Status shorter_structs(Bench& bench) {
  return compare_with_usual(bench, Vintage::oldest, "with the structs of ABI 1.0; need only what those have");
}

Status longer_structs(Bench& bench) {
  return compare_with_usual(bench, Vintage::future,
                            "with a later host's structs and arguments; accept larger sizes, higher minor "
                            "versions and unknown keys");
}

Status repeated_calls(Bench& bench) {
  Session session(bench);
  TRY(session.started());
  for (int i = 0; i < repetitions; ++i) session.call_each();
  return {};
}

Status borrowed_pointers(Bench& bench) {
  bench.withdraws_calls = true;
  Session session(bench);
  TRY(session.started());
  session.call_each();
  session.call_each();
  return {};
}

// Each call is held at its first use of the host until the others are there too, so that they overlap even
// on one core. A plugin that takes turns by itself never lets them meet, so the wait is short.
void call_at_once(Session& session, const CataloguedHook& hook) {
  std::latch ready(threads_at_once);
  std::atomic<int> inside = 0;
  const auto call = [&] {
    std::once_flag first_use;
    const auto meet = [&] {
      ++inside;
      for (const Deadline wait(moment); inside < threads_at_once && !wait.passed();)
        std::this_thread::sleep_for(100us);
    };
    ready.arrive_and_wait();
    session.call(hook, {.on_use = [&] { std::call_once(first_use, meet); }});
  };
  std::array<std::jthread, threads_at_once> threads;
  for (std::jthread& thread : threads) thread = std::jthread(call);
}

Status concurrent_calls(Bench& bench) {
  Session session(bench);
  TRY(session.started());
  for (const CataloguedHook* hook : bench.hooks) {
    bench.cell.begin(text("{} calls at once to {}", threads_at_once, hook->name), bench.limit);
    call_at_once(session, *hook);
  }
  return {};
}

Status deadlines(Bench& bench) {
  Session session(bench);
  TRY(session.started());
  for (const CataloguedHook* hook : bench.hooks) {
    for (const Duration deadline : {0ms, moment}) {
      bench.cell.begin(text("a call to {} that had {} ms left", hook->name, deadline.count()),
                       grace_of(bench));
      session.call(*hook, {.deadline = deadline, .patient = true});
    }
  }
  return {};
}

// It is cancelled as soon as it has seen that it has much time, or else after a moment.
bool was_cancelled_in_mid_call(Session& session, const CataloguedHook& hook) {
  std::stop_source cancel;
  const std::jthread timer([&](const std::stop_token& returned) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, returned, moment, [] { return false; });
    if (!returned.stop_requested()) cancel.request_stop();
  });
  session.call(hook, {ample, cancel.get_token(), true, [&] { cancel.request_stop(); }});
  return cancel.stop_requested();
}

Status cancellation(Bench& bench) {
  Session session(bench);
  TRY(session.started());
  bool any = false;
  for (const CataloguedHook* hook : bench.hooks) {
    bench.cell.begin(text("a call to {} that was cancelled", hook->name), grace_of(bench));
    any = was_cancelled_in_mid_call(session, *hook) || any;
  }
  if (!any) bench.note = "each call returned before it could be cancelled";
  session.call_each();
  return {};
}

int64_t entries_in(const char* folder) {
  return std::ssize(list_directory(folder).value_or(std::vector<std::string>()));
}

int64_t live_children() {
  while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
  return std::ssize(child_processes());
}

struct Resource {
  const char* name;
  int64_t (*count)();
  const char* advice;
};

constexpr std::array resources{
    Resource{"threads", [] { return entries_in("/proc/self/task"); }, "join them"},
    Resource{"descriptors", [] { return entries_in("/proc/self/fd"); }, "close them"},
    Resource{"processes", live_children, "end them and wait for them"}};

// A rewiring starts the new entry before it stops the old one.
Status overlapping_starts(Bench& bench) {
  auto earlier = std::make_unique<Session>(bench);
  TRY(earlier->started());
  Session later(bench);
  TRY(later.started());
  earlier.reset();
  later.call_each();
  return {};
}

// What a library sets up once and keeps is no leak, so the count begins after the first cycle.
Status start_and_stop_cycles(Bench& bench) {
  TRY(overlapping_starts(bench));
  std::array<int64_t, resources.size()> before{};
  for (size_t i = 0; i < resources.size(); ++i) before.at(i) = resources.at(i).count();
  for (int i = 0; i < cycle_count; ++i) TRY(plain_calls(bench));
  const Deadline settled(grace_of(bench));
  for (size_t i = 0; i < resources.size(); ++i) {
    const Resource& resource = resources.at(i);
    const auto leaked = [&] { return resource.count() - before.at(i); };
    while (leaked() >= cycle_count && !settled.passed()) std::this_thread::sleep_for(moment);
    if (leaked() < cycle_count) continue;
    bench.find(text("{} cycles of start, calls and stop left {} more {}; {} in `stop` at the latest",
                    cycle_count, leaked(), resource.name, resource.advice));
  }
  return {};
}

constexpr std::array all{
    Trial{"calls", "return an outcome for any arguments, within `time_left_ms`", plain_calls},
    Trial{"shorter-structs", "read no field that lies past a struct's `size`", shorter_structs},
    Trial{"longer-structs", "ignore what follows the fields that you know", longer_structs},
    Trial{"repeated", "leave the state fit for the next call, with no lock held", repeated_calls},
    Trial{"borrowing", "keep no pointer to a call or its streams after returning", borrowed_pointers},
    Trial{concurrency_trial, "guard what calls share, or do not declare REHOME_REENTRANT", concurrent_calls},
    Trial{"deadlines", "bound each wait by `time_left_ms`, where 0 means that no time is left", deadlines},
    Trial{"cancellation", "wait in short steps, and look at `time_left_ms` again after each", cancellation},
    Trial{"cycles", "keep all that a start makes in its own state, and end only that in `stop`",
          start_and_stop_cycles}};

}  // namespace

std::span<const Trial> trials() { return all; }

}  // namespace rehome::verify
