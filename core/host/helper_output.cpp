#include "core/host/helper_output.h"

namespace rehome {
namespace {

constexpr size_t longest_line = 4096;
constexpr int lines_a_minute = 200;

}  // namespace

void HelperOutput::log(const Services& services, Level level, std::string_view line) {
  if (minute_.passed()) {
    minute_ = Deadline(1min);
    lines_ = 0;
  }
  if (lines_ > lines_a_minute) return;
  if (++lines_ > lines_a_minute) {
    services.log(Level::warning,
                 text("{} says too much; the rest of this minute's lines are left out", speaker_));
  } else {
    services.log(level, text("{}: {}", speaker_, line.size() > longest_line ? "(an overlong line)" : line));
  }
}

void HelperOutput::take(const Services& services, std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t end = bytes.find('\n');
    line_ += bytes.substr(0, std::min(end, longest_line + 1 - line_.size()));
    if (end == std::string_view::npos) return;
    finish(services);
    bytes.remove_prefix(end + 1);
  }
}

void HelperOutput::finish(const Services& services) {
  if (!line_.empty()) log(services, Level::info, line_);
  line_.clear();
}

}  // namespace rehome
