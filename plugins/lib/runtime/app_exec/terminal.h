// Stands between the operator's terminal and a command. The command runs as a tenant, who can take over its
// descriptors. With the operator's own terminal, the tenant could type into a root shell and read what is
// typed there later. So the command gets a pseudo-terminal that ends with it.
#pragma once

#include <poll.h>
#include <termios.h>

#include <array>
#include <optional>

#include "sdk/internal/os/files.h"

namespace rehome::runtime {

// Does nothing if none of this process's standard streams is a terminal.
class TerminalRelay {
 public:
  TerminalRelay() = default;
  TerminalRelay(const TerminalRelay&) = delete;
  TerminalRelay& operator=(const TerminalRelay&) = delete;
  // Restores the terminal's settings.
  ~TerminalRelay();

  // Makes the pseudo-terminal, which `owner` gets.
  Status open(uid_t owner);
  // For the command's process, which must lead a session: replaces each stream that is a terminal.
  Status attach() const;
  // For this process, after the fork: begins to pass keys on.
  void begin();

  // What to poll for before the next relay().
  std::array<pollfd, 2> watched() const;
  // Copies what is ready, in both directions.
  void relay(const std::array<pollfd, 2>& ready);
  // Copies the output that is left once the command has ended.
  void drain();
  void copy_size() const;
  bool is_open() const { return static_cast<bool>(master_); }

 private:
  bool copy_output();

  int outer_ = -1;  // The standard stream that shows the output.
  Fd master_;
  Fd slave_;  // Kept open, so that the master does not hang up while the command has it closed.
  termios settings_{};
  bool reads_keys_ = false;
  bool is_interactive_ = false;  // Keys are passed on one by one, and the pseudo-terminal interprets them.
  bool is_raw_ = false;
  std::string typed_;  // Read, and not yet taken by the command.
};

}  // namespace rehome::runtime
