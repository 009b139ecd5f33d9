// A tree under construction, and the only way into it: by descriptor, and through no symlink.
#pragma once

#include <optional>
#include <string>

#include "plugins/archive/paths.h"

namespace rehome::archiving {

class Tree {
 public:
  // The top need not exist yet, but its parent must.
  static Result<Tree> open(const Path& top);

  // A place is good until the next is asked for. `make_way` creates missing directories above it, and
  // fails with Code::corrupt where something else stands; `find` then gives nothing, in both cases.
  Result<Place> make_way(std::string_view path);
  Result<std::optional<Place>> find(std::string_view path);

  // Nothing when it is absent.
  Result<std::optional<struct stat>> inspect(const Place& place, std::string_view path) const;
  // Removes whatever is there, if anything.
  Status clear(const Place& place, std::string_view path) const;
  // Makes all that was done to the tree durable at once.
  Status sync() const;

  const Path& top() const { return top_; }
  // From errno.
  Failure failed(std::string_view action, std::string_view path) const;

 private:
  Tree(Path top, File outside) : top_(std::move(top)), outside_(std::move(outside)) {}
  Result<std::optional<Place>> reach(std::string_view path, bool create);

  Path top_;
  File outside_;
  Fd parent_;
  std::string parent_path_;
};

}  // namespace rehome::archiving
