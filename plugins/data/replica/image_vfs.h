// A read-only file system for SQLite in which a database's image is the only file, under any name.
#pragma once

#include <sqlite3.h>

#include "plugins/data/replica/image.h"

namespace rehome::replica {

// It must outlive the connections that use it, and the image must outlive it.
class ImageVfs {
 public:
  explicit ImageVfs(const Image& image);
  ImageVfs(const ImageVfs&) = delete;
  ImageVfs& operator=(const ImageVfs&) = delete;
  ~ImageVfs() { sqlite3_vfs_unregister(&vfs_); }

  const char* name() const { return name_.c_str(); }

 private:
  std::string name_;
  sqlite3_vfs vfs_;
};

}  // namespace rehome::replica
