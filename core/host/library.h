// Opens a plugin's shared library and loads it. The file is held open, so the bytes that were hashed are the
// bytes that get loaded, even if the file is replaced in between. Plugin opens one Library for each launch.
#pragma once

#include <memory>
#include <mutex>

#include "core/config/config.h"
#include "rehome/plugin.h"

namespace rehome {

// An open library file, or a copy of it in sealed memory. Thread-safe.
class Library {
 public:
  // Opens the entry's library and checks its pin, without running any of its code. The library is copied to
  // sealed memory, where nothing can change it. The exception is an unpinned library that looks for files
  // next to itself: a bundled one, or one that uses $ORIGIN.
  static Result<std::shared_ptr<Library>> open(const PluginEntry& entry);
  // Loads the library into this process permanently, unless the same bytes are already loaded. Returns what
  // its entry point returned, which `describe` must check before it is used.
  static Result<const rehome_plugin*> load(const std::shared_ptr<Library>& library);

  Library(File bytes, const struct stat& found, bool sealed)
      : bytes_(std::move(bytes)), found_(found), sealed_(sealed) {}

  int fd() const { return bytes_.fd(); }
  // Returns true if the file that was opened is still at its path, unchanged.
  bool is_current() const;
  // Returns the path to load the library by, or nothing if it must be loaded through fd().
  std::optional<Path> load_path() const;
  // Returns the SHA-256 of the bytes, or nothing if they cannot be read. It is computed on the first call.
  std::optional<Digest> digest() const;

 private:
  bool has_bytes_of(const Library& other) const;
  Result<std::shared_ptr<Library>> sealed_copy() const;

  File bytes_;
  struct stat found_;  // The original file's status when it was opened.
  bool sealed_;
  mutable std::once_flag hashed_;
  mutable std::optional<Digest> digest_;
};

// Loads a library permanently, and returns what its entry point returned, unchecked. A helper calls this
// directly, because it only ever loads one library.
Result<const rehome_plugin*> load_by_name(const Path& name);
// Returns a path by which dlopen can load an open file. The dynamic loader caches libraries by path, so the
// descriptor must never be closed.
Path descriptor_path(int fd);

}  // namespace rehome
