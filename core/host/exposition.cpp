#include "core/host/exposition.h"

#include <algorithm>

#include "sdk/cpp/base/text.h"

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

}  // namespace rehome
