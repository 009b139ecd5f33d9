// The paths at which a tree under construction was changed, as long as they are few.
#pragma once

#include <set>
#include <string>

#include "plugins/data/archive/paths.h"

namespace rehome::archiving {

class Touched {
 public:
  static Touched everything() {
    Touched all;
    all.is_everything_ = true;
    return all;
  }

  // With the directories above it, which were unlocked on the way.
  void add(std::string_view path) {
    constexpr size_t most = 2048;
    if (has(path)) return;
    while (paths_.emplace(path).second) path = parent_part(path);
    if (paths_.size() > most) *this = everything();
  }

  bool has(std::string_view path) const { return is_everything_ || paths_.contains(path); }
  bool is_everything() const { return is_everything_; }
  // Empty when it is everything.
  const std::set<std::string, std::less<>>& paths() const { return paths_; }

 private:
  bool is_everything_ = false;
  std::set<std::string, std::less<>> paths_;
};

}  // namespace rehome::archiving
