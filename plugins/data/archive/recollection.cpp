#include "plugins/data/archive/recollection.h"

namespace rehome::archiving {

std::optional<Recollection> Recollections::take(const Path& directory) {
  const std::lock_guard lock(mutex_);
  for (auto each = latest_first_.begin(); each != latest_first_.end(); ++each) {
    if (each->first != directory) continue;
    Recollection recollection = std::move(each->second);
    latest_first_.erase(each);
    return recollection;
  }
  return std::nullopt;
}

void Recollections::keep(const Path& directory, Recollection recollection) {
  constexpr size_t max_directories = 16;
  const std::lock_guard lock(mutex_);
  latest_first_.emplace_front(directory, std::move(recollection));
  size_t files = 0;
  for (const auto& [path, each] : latest_first_) files += each.files.size();
  while (latest_first_.size() > max_directories || files > Recollection::max_files) {
    files -= latest_first_.back().second.files.size();
    latest_first_.pop_back();
  }
}

}  // namespace rehome::archiving
