// Prometheus's text format.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <string>

#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Of durations. Any thread may use it.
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

// The value must be one of rehome's own names, which need no escaping.
std::string label(std::string_view name, std::string_view value);

// Each metric is begun, without its prefix `rehome_`, and then given its samples.
class Exposition {
 public:
  Exposition& gauge(std::string_view name, std::string_view help) { return begin(name, "gauge", help); }
  Exposition& counter(std::string_view name, std::string_view help) { return begin(name, "counter", help); }
  Exposition& histogram(std::string_view name, std::string_view help) {
    return begin(name, "histogram", help);
  }

  void add(int64_t value, std::string_view labels = "");
  void add(const Histogram& values, std::string_view labels = "");

  const std::string& str() const { return lines_; }

 private:
  Exposition& begin(std::string_view name, std::string_view type, std::string_view help);
  void line(std::string_view suffix, std::string_view labels, const std::string& value);

  std::string name_;
  std::string lines_;
};

// Any thread may use it.
class HookMeter {
 public:
  void note_call(const CataloguedHook& hook, std::chrono::microseconds took, Outcome outcome);
  // The same streams, which it borrows, with their bytes counted as those of rounds.
  Streams counting(const Streams& streams);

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
