// A plugin's file, held open so that what is hashed is what is loaded.
#pragma once

#include <memory>
#include <mutex>

#include "core/config/config.h"
#include "rehome/plugin.h"

namespace rehome {

// Any thread may use it.
class Library {
 public:
  // Runs none of its code. A library is copied to sealed memory, where nothing can change it, unless it is
  // unpinned and looks for files beside itself: a bundled one, or one that names $ORIGIN.
  static Result<std::shared_ptr<Library>> open(const PluginEntry& entry);
  // Loads the bytes into this process for good, unless they are there already.
  static Result<const rehome_plugin*> load(const std::shared_ptr<Library>& library);

  Library(File bytes, const struct stat& found, bool sealed)
      : bytes_(std::move(bytes)), found_(found), sealed_(sealed) {}

  int fd() const { return bytes_.fd(); }
  // Whether the file that it came from is still at its path, unchanged.
  bool is_current() const;
  // The name to load it by, or nothing when only its descriptor will do.
  std::optional<Path> load_path() const;
  // Worked out when first asked for.
  std::optional<Digest> digest() const;

 private:
  bool has_bytes_of(const Library& other) const;
  Result<std::shared_ptr<Library>> sealed_copy() const;

  File bytes_;
  struct stat found_;
  bool sealed_;
  mutable std::once_flag hashed_;
  mutable std::optional<Digest> digest_;
};

// The library is never closed: its threads and thread-local destructors may outlive any use of it.
Result<const rehome_plugin*> load_by_name(const Path& name);
// The loader remembers names, so the descriptor must stay open for good.
Path descriptor_path(int fd);

}  // namespace rehome
