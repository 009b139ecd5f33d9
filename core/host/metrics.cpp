#include "core/host/metrics.h"

#include <algorithm>

#include "sdk/cpp/base/text.h"
#include "sdk/cpp/types/box.h"

namespace rehome {

void Histogram::observe(std::chrono::microseconds took) {
  const double seconds = std::chrono::duration<double>(took).count();
  ++counts_.at(static_cast<size_t>(std::ranges::lower_bound(bounds, seconds) - bounds.begin()));
  microseconds_ += took.count();
}

bool Histogram::empty() const {
  return std::ranges::all_of(counts_, [](const std::atomic<int64_t>& count) { return count == 0; });
}

std::string label(std::string_view name, std::string_view value) { return text("{}=\"{}\"", name, value); }

Exposition& Exposition::begin(std::string_view name, std::string_view type, std::string_view help) {
  name_ = text("rehome_{}", name);
  lines_ += text("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  return *this;
}

void Exposition::line(std::string_view suffix, std::string_view labels, const std::string& value) {
  lines_ += text("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : text("{{{}}}", labels), value);
}

void Exposition::add(int64_t value, std::string_view labels) { line("", labels, std::to_string(value)); }

void Exposition::add(const Histogram& values, std::string_view labels) {
  int64_t count = 0;
  for (size_t i = 0; i < values.counts_.size(); ++i) {
    count += values.counts_.at(i);
    const std::string bound = i < Histogram::bounds.size() ? text("{}", Histogram::bounds.at(i)) : "+Inf";
    line("_bucket", text("{}{}{}", labels, labels.empty() ? "" : ",", label("le", bound)),
         std::to_string(count));
  }
  line("_sum", labels, text("{:.6f}", static_cast<double>(values.microseconds_) / 1e6));
  line("_count", labels, std::to_string(count));
}

void HookMeter::note_call(const CataloguedHook& hook, std::chrono::microseconds took, Outcome outcome) {
  Calls& calls = calls_.at(static_cast<size_t>(&hook - catalogue().data()));
  calls.durations.observe(took);
  ++calls.outcomes.at(static_cast<size_t>(outcome));
}

Streams HookMeter::counting(const Streams& streams) {
  Streams counted;
  if (streams.read) {
    counted.read = [this, &streams](std::span<char> buffer) {
      Result<size_t> got = streams.read(buffer);
      sent_ += static_cast<int64_t>(got.value_or(0));
      return got;
    };
  }
  if (streams.write) {
    counted.write = [this, &streams](std::string_view bytes) {
      received_ += std::ssize(bytes);
      return streams.write(bytes);
    };
  }
  return counted;
}

void HookMeter::expose(Exposition& metrics) const {
  metrics.gauge("build_info", "The version of rehome.").add(1, label("version", release_version()));
  metrics.counter("round_bytes_total", "Bytes of rounds that this process has stored or fetched.");
  metrics.add(sent_, label("direction", "sent"));
  metrics.add(received_, label("direction", "received"));
  metrics.histogram("hook_duration_seconds", "How long calls of each hook took.");
  for (size_t i = 0; i < calls_.size(); ++i) {
    if (!calls_[i].durations.empty()) metrics.add(calls_[i].durations, label("hook", catalogue()[i].name));
  }
  metrics.counter("hook_calls_total", "Calls of each hook, by outcome.");
  for (size_t i = 0; i < calls_.size(); ++i) {
    for (size_t outcome = 0; outcome < calls_[i].outcomes.size(); ++outcome) {
      const int64_t count = calls_[i].outcomes.at(outcome);
      if (count > 0)
        metrics.add(count, label("hook", catalogue()[i].name) + "," +
                               label("outcome", names_of<Outcome>().at(outcome)));
    }
  }
}

}  // namespace rehome
