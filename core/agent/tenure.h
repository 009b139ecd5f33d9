// An agent's hold on its data_dir.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

class Tenure {
 public:
  // Fails while another agent runs.
  static Result<std::unique_ptr<Tenure>> begin(const Disk& disk);
  Tenure(FileLock lock, File file) : lock_(std::move(lock)), file_(std::move(file)) {}
  Tenure(const Tenure&) = delete;
  Tenure& operator=(const Tenure&) = delete;
  ~Tenure();

  // An agent that was killed may have made a change and not yet synced it. This one would find it made, build
  // on it, and lose it with the power. So after such an end, the file systems of `places` are synced first.
  Status take_over(const std::vector<Path>& places);

 private:
  FileLock lock_;
  File file_;  // The lock's. It is empty only after an agent that ended in good order.
  bool has_taken_over_ = false;
};

}  // namespace rehome
