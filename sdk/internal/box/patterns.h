// The globs of a Selection.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rehome {

// They match bytes, so that boxes agree whatever their locales.
class Patterns {
 public:
  explicit Patterns(const std::vector<std::string>& globs);

  // A path has no leading slash.
  bool matches(std::string_view path) const;
  // It matches, or a directory above it does.
  bool covers(std::string_view path) const;

 private:
  std::vector<std::string> for_names_;
  std::vector<std::string> for_paths_;
};

}  // namespace rehome
