// Reads the end of a log file, and then what is added to it, across rotations to FILE.1.
#pragma once

#include <functional>

#include "sdk/internal/os/files.h"

namespace rehome {

// It keeps the file open, so a rotation loses nothing that it has not read. Not thread-safe.
class LogReader {
 public:
  using Sink = std::function<Status(std::string_view)>;

  // The file need not exist yet.
  LogReader(Path path, Sink sink) : path_(std::move(path)), sink_(std::move(sink)) {}

  // Passes on the last lines, from FILE.1 too if FILE has fewer. Call it first, and once.
  Status read_last(int64_t lines);
  // Passes on whatever has been written since the last call.
  Status read_new();

 private:
  Path older_path() const { return path_.native() + ".1"; }
  Status read_to_end();
  Status switch_to(File file, int64_t offset);

  Path path_;
  Sink sink_;
  std::optional<File> file_;
  int64_t offset_ = 0;
};

}  // namespace rehome
