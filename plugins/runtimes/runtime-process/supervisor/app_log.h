// An app's output on disk.
#pragma once

#include "sdk/internal/os/files.h"

namespace rehome::runtime {

// A full log becomes NAME.1, in place of the one before. What cannot be written is dropped, since a full
// disk is no reason to hold the app up.
class AppLog {
 public:
  explicit AppLog(Path path) : path_(std::move(path)) {}

  void append(std::string_view bytes);
  // A line of rehome's own, with the time.
  void note(std::string_view message);

 private:
  void open();
  void rotate();

  Path path_;
  Fd fd_;
  bool line_is_open_ = false;
};

}  // namespace rehome::runtime
