// What a helper process may add to the log.
#pragma once

#include "core/host/host_api.h"

namespace rehome {

// Passes on 200 lines a minute. A line of more than 4 KiB is left out whole, as a cut could split a secret.
class HelperOutput {
 public:
  explicit HelperOutput(std::string speaker) : speaker_(std::move(speaker)) {}

  void log(const Services& services, Level level, std::string_view line);
  // Bytes from its standard output and error.
  void take(const Services& services, std::string_view bytes);
  // Logs a last line that has no end.
  void finish(const Services& services);

 private:
  std::string speaker_;
  std::string line_;
  Deadline minute_;
  int lines_ = 0;
};

}  // namespace rehome
