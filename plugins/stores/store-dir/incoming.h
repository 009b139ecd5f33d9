// New files and folders. Each is finished out of sight, permissions included, and then renamed into place.
#pragma once

#include "plugins/stores/store-dir/root.h"

namespace rehome::store_dir {

// The store's folder of unfinished things, and whatever one call has put there, which goes with this.
class IncomingFolder {
 public:
  static Result<IncomingFolder> open(const File& root);
  IncomingFolder(IncomingFolder&&) noexcept = default;
  IncomingFolder& operator=(IncomingFolder&&) = delete;
  IncomingFolder(const IncomingFolder&) = delete;
  IncomingFolder& operator=(const IncomingFolder&) = delete;
  ~IncomingFolder();

  // Writes the call's one file from `input`, durably.
  Result<File> receive(const Streams& input, const Context& context);
  // Puts that file in place of `name`. False when the folder has been removed meanwhile. It keeps a second
  // link until `confirm`, by which readers know that the rename may not be durable.
  Result<bool> publish(const File& folder, const std::string& name);
  void confirm() const;
  // Puts it in place durably, unless a file is there.
  Status publish_unless_present(const File& folder, const std::string& name);

  // The folder is there when this returns, unless it or its parent has been removed meanwhile.
  Status make_folder(const File& parent, const std::string& name) const;

  // Removes what killed writers left.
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
