#include "core/host/hook_meter.h"

#include "sdk/cpp/types/box.h"

namespace rehome {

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
