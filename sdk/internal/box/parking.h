// Parking: rehome never deletes an instance's data, but renames it into parked/HOST/LABEL/, from where an
// operator can get it back. The agent and the roles park whatever must get out of the way. Only `rehome
// prune` removes it.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Parks paths of one instance under one label. Each path stays on its own file system, so parking copies
// nothing. The caller holds the host's lock, and has stopped the app before it parks the directory. Every
// method is durable when it returns ok, and can be called again after a crash.
class Parking {
 public:
  // `label` says when and why, such as "mv_1a2b-source". `context` and `instance` must outlive this object.
  Parking(Context& context, Disk disk, const Instance& instance, std::string label)
      : context_(context), disk_(std::move(disk)), instance_(instance), label_(std::move(label)) {}

  // Returns where `path` goes the first time that it is parked under this label. Later copies get the
  // suffixes .2, .3 and so on.
  Path place_of(const Path& path) const;
  // Parks one path, and does nothing if it is absent. It never replaces what was parked before. A process
  // whose working directory is the instance's is left in a removed directory, so its later writes fail.
  Status park(const Path& path) const;
  // Completes a parking of the instance's directory under this label that was interrupted. park() calls it
  // first.
  Status finish() const;
  // Parks the env file and its format, the config file, the instance key and the marker.
  Status park_files() const;
  // Parks the directory and then those files. It leaves a directory that can be neither renamed nor emptied.
  Status park_all() const;

 private:
  Context& context_;
  Disk disk_;
  const Instance& instance_;
  std::string label_;
};

}  // namespace rehome
