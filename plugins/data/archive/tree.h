// A tree under construction, and the only way into it: by descriptor, and through no symlink.
#pragma once

#include <optional>
#include <string>

#include "plugins/data/archive/paths.h"
#include "plugins/data/archive/touched.h"

namespace rehome::archiving {

struct Present {
  Place place;
  struct stat status;
};

class Tree {
 public:
  // The top need not exist yet, but its parent must.
  static Result<Tree> open(const Path& top);

  // A place is good until the next is asked for. `make_way` creates missing directories above it, and
  // fails with Code::corrupt where something else stands; `find` then gives nothing, in both cases.
  // Both unlock the directories on the way: one that shuts its owner out becomes private and writable.
  Result<Place> make_way(std::string_view path);
  Result<std::optional<Place>> find(std::string_view path);
  Result<std::optional<Present>> find_present(std::string_view path);

  // Nothing when it is absent.
  Result<std::optional<struct stat>> inspect(const Place& place, std::string_view path) const;
  // Removes whatever is there, if anything.
  Status clear(const Place& place, std::string_view path) const;
  Status set_mode(const Place& place, std::string_view path, mode_t mode) const;
  // Makes what was done there durable. A few paths do not wait for all else on their file system.
  Status sync(const Touched& touched);

  const Path& top() const { return top_; }
  // From errno.
  Failure failed(std::string_view action, std::string_view path) const;

 private:
  enum class Way { as_it_is, unlocked, made };

  Tree(Path top, File outside) : top_(std::move(top)), outside_(std::move(outside)) {}
  Result<std::optional<Place>> reach(std::string_view path, Way way);
  Result<bool> sync_each(const Touched& touched);

  Path top_;
  File outside_;
  Fd parent_;
  std::string parent_path_;
};

}  // namespace rehome::archiving
