// Matches paths against the globs in an app's config, such as `exclude`, `databases` and `outside`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rehome {

// A set of shell globs. A glob without a slash matches a name at any depth, and one with a slash matches a
// whole path. They match bytes, so that boxes agree whatever their locales. Thread-safe.
class Patterns {
 public:
  explicit Patterns(const std::vector<std::string>& globs);

  // Returns whether any glob matches `path`, which must have no leading slash.
  bool matches(std::string_view path) const;
  // Returns whether `path` or any directory above it matches.
  bool covers(std::string_view path) const;

 private:
  std::vector<std::string> for_names_;
  std::vector<std::string> for_paths_;
};

}  // namespace rehome
