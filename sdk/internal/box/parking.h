// Parking: renaming aside what other tools would delete.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Parks an instance's paths under parked/HOST/LABEL, on the file system where each is. The label says
// when and why, such as "mv_1a2b-source".
class Parking {
 public:
  Parking(Context& context, Disk disk, const Instance& instance, std::string label)
      : context_(context), disk_(std::move(disk)), instance_(instance), label_(std::move(label)) {}

  // Where `path` goes the first time that it is parked under this label.
  Path place_of(const Path& path) const;
  // Does nothing for an absent path, and never replaces what was parked before. A process that still works in
  // the instance's directory is left in one that was removed, so its later writes fail.
  Status park(const Path& path) const;
  // Completes a parking of the directory under this label that was cut short. `park` begins with this.
  Status finish() const;
  // The env file, the config file, the minted key and the marker.
  Status park_files() const;
  // Those and the directory, unless nothing can land in its place.
  Status park_all() const;

 private:
  Context& context_;
  Disk disk_;
  const Instance& instance_;
  std::string label_;
};

}  // namespace rehome
