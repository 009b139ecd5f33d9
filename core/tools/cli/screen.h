// Builds output whose words may be coloured, for `rehome status` and `rehome instance list`. Cli::print()
// cannot, because it escapes every control character.
#pragma once

#include "core/protocol/health.h"
#include "core/tools/cli/cli.h"

namespace rehome {

enum class Ink { plain, bold, dim, green, amber, red };

Ink ink_of(HealthState health);

// Some words in one colour.
struct Span {
  std::string words;
  Ink ink = Ink::plain;
};

// Collects lines. It escapes the control characters of every span, so the words may be anybody's.
class Screen {
 public:
  // Uses colour only if standard output is a terminal, TERM is not "dumb", and NO_COLOR is not set.
  Screen();

  void add_line(const std::vector<Span>& spans = {});
  // Adds a line for each row, in aligned columns.
  void add_table(const std::vector<std::vector<Span>>& rows, std::string_view indent = "");
  // Prints the lines on standard output. Returns Exit::error if they could not be written.
  Exit print() const;

 private:
  bool has_colour_;
  std::string lines_;
};

}  // namespace rehome
