// Creates files and folders in a directory store atomically. Each is completed in .incoming, permissions
// included, and then renamed into place. It inherits the owner and mode of the store's root, so that several
// users can share the store.
#pragma once

#include "plugins/stores/store-dir/root.h"

namespace rehome::store_dir {

// The .incoming folder, opened for one write. The destructor deletes a file that was received but not
// published. Not thread-safe.
class IncomingFolder {
 public:
  // Creates the folder if it is missing.
  static Result<IncomingFolder> open(const File& root);
  IncomingFolder(IncomingFolder&&) noexcept = default;
  IncomingFolder& operator=(IncomingFolder&&) = delete;
  IncomingFolder(const IncomingFolder&) = delete;
  IncomingFolder& operator=(const IncomingFolder&) = delete;
  ~IncomingFolder();

  // Writes `input` to a new temporary file, and syncs it. Call it at most once.
  Result<File> receive(const Streams& input, const Context& context);
  // Renames the received file to `name` in `folder`, replacing any file there. Returns false if the caller
  // should try again, as when the folder has been removed meanwhile. The file keeps a second hard link, which
  // tells readers that the rename may not be durable yet.
  Result<bool> publish(const File& folder, const std::string& name);
  // Removes the second link. Call it after syncing the folder.
  void confirm() const;
  // Durably puts the received file in place, unless a file of that name exists.
  Status publish_unless_present(const File& folder, const std::string& name);

  // Creates a folder unless it exists, and does not sync it. A concurrent removal may delete it or its parent
  // again, so the caller must check.
  Status make_folder(const File& parent, const std::string& name) const;

  // Deletes what killed writers have left, once it is 30 minutes old.
  void sweep() const;

 private:
  IncomingFolder(File folder, const struct stat& root) : folder_(std::move(folder)), root_(root) {}

  std::string second_link() const { return received_ + ".unsynced"; }

  File folder_;
  struct stat root_;
  std::string received_;
  bool is_published_ = false;
};

}  // namespace rehome::store_dir
