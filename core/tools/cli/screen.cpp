#include "core/tools/cli/screen.h"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "sdk/cpp/base/encoding.h"

namespace rehome {

Ink ink_of(HealthState health) {
  if (health == HealthState::healthy || health == HealthState::asleep || health == HealthState::evicted)
    return Ink::green;
  if (health == HealthState::unhealthy || health == HealthState::down) return Ink::red;
  return health == HealthState::stopped ? Ink::dim : Ink::amber;
}

Screen::Screen()
    : has_colour_(::isatty(STDOUT_FILENO) == 1 && from_environment("TERM") != "dumb" &&
                  from_environment("NO_COLOR").empty()) {}

void Screen::add_line(const std::vector<Span>& spans) {
  constexpr std::array codes{"", "1", "2", "32", "33", "31"};  // In the order of Ink.
  for (const Span& span : spans) {
    const std::string safe = escape_controls(span.words);
    const bool is_plain = !has_colour_ || span.ink == Ink::plain || safe.empty();
    lines_ += is_plain ? safe : text("\x1b[{}m{}\x1b[0m", codes.at(static_cast<size_t>(span.ink)), safe);
  }
  lines_.erase(lines_.find_last_not_of(' ') + 1);
  lines_ += '\n';
}

void Screen::add_table(const std::vector<std::vector<Span>>& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const std::vector<Span>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].words.size());
  }
  for (const std::vector<Span>& row : rows) {
    std::vector<Span> spans{{std::string(indent)}};
    for (size_t i = 0; i < row.size(); ++i)
      spans.insert(spans.end(), {row[i], {std::string(widths[i] + 2 - row[i].words.size(), ' ')}});
    add_line(spans);
  }
}

Exit Screen::print() const {
  std::fwrite(lines_.data(), 1, lines_.size(), stdout);
  std::fflush(stdout);
  return std::ferror(stdout) != 0 ? Exit::error : Exit::done;
}

}  // namespace rehome
