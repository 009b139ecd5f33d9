// Metrics in Prometheus's text format, and the counters of hook calls. The agent and the console build their
// metrics responses with these.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <string>

#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// A histogram of durations, with fixed buckets. Thread-safe.
class Histogram {
 public:
  static constexpr std::array bounds{0.001, 0.005, 0.025, 0.1,  0.25, 0.5,
                                     1.0,   2.5,   10.0,  60.0, 600.0};  // Seconds.

  void observe(std::chrono::microseconds took);
  bool empty() const;

 private:
  friend class Exposition;
  std::array<std::atomic<int64_t>, bounds.size() + 1> counts_{};
  std::atomic<int64_t> microseconds_ = 0;
};

// Returns `name="value"`. The value is not escaped, so it must be one of rehome's own names.
std::string label(std::string_view name, std::string_view value);

// Builds the text of a metrics response. Call gauge, counter or histogram to begin a metric, and then `add`
// for each of its samples. The prefix `rehome_` is added to each name. Not thread-safe.
class Exposition {
 public:
  Exposition& gauge(std::string_view name, std::string_view help) { return begin(name, "gauge", help); }
  Exposition& counter(std::string_view name, std::string_view help) { return begin(name, "counter", help); }
  Exposition& histogram(std::string_view name, std::string_view help) {
    return begin(name, "histogram", help);
  }

  // `labels` is a comma-separated list of results of label().
  void add(int64_t value, std::string_view labels = "");
  void add(const Histogram& values, std::string_view labels = "");

  const std::string& str() const { return lines_; }

 private:
  Exposition& begin(std::string_view name, std::string_view type, std::string_view help);
  void line(std::string_view suffix, std::string_view labels, const std::string& value);

  std::string name_;
  std::string lines_;
};

// Counts this process's hook calls, their durations, and the bytes of rounds that they carry. Thread-safe.
class HookMeter {
 public:
  // `hook` must be an element of catalogue().
  void note_call(const CataloguedHook& hook, std::chrono::microseconds took, Outcome outcome);
  // Returns streams that forward to `streams`, which they borrow, and count the bytes as those of a round.
  Streams counting(const Streams& streams);

  // Adds these counters and rehome's version to `metrics`.
  void expose(Exposition& metrics) const;

 private:
  struct Calls {
    Histogram durations;
    std::array<std::atomic<int64_t>, 4> outcomes{};
  };

  std::vector<Calls> calls_{catalogue().size()};
  std::atomic<int64_t> sent_ = 0;
  std::atomic<int64_t> received_ = 0;
};

}  // namespace rehome
