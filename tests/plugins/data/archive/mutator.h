// Makes seeded random changes to a tree, for the archive's tests.
#pragma once

#include <random>

#include "tests/plugins/data/archive/fixture.h"

namespace rehome::testing {

// It uses only a few names, so that changes collide. They sort on both sides of '/', to exercise walk order.
class Mutator {
 public:
  Mutator(Path top, unsigned seed) : top_(std::move(top)), random_(seed) {}

  void mutate() {
    const Path path = existing();
    const bool is_file = fs::is_regular_file(fs::symlink_status(path));
    if (is_file && pick(3) != 0) return change_file(path);
    if (pick(4) == 0) return change_metadata(path);
    replace(new_path());
  }

 private:
  int64_t pick(int64_t count) { return static_cast<int64_t>(random_() % count); }
  int64_t some_size() {
    return std::array<int64_t, 4>{0, pick(5000), pick(900 * kib), pick(4) * 256 * kib}.at(pick(4));
  }

  std::string some_bytes() {
    std::string bytes(some_size(), pick(4) == 0 ? '\0' : static_cast<char>(pick(256)));
    if (!bytes.empty() && pick(2) == 0) bytes[pick(std::ssize(bytes))] = 'x';
    return bytes;
  }

  Path existing(bool directory = false) {
    std::vector<Path> paths{top_};
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top_)) {
      if (!directory || fs::is_directory(entry.symlink_status())) paths.push_back(entry.path());
    }
    std::sort(paths.begin(), paths.end());
    return paths[pick(std::ssize(paths))];
  }

  Path new_path() {
    const Path directory = existing(true);
    return directory / std::array{"a", "a b", "a.b", "a0", "b", "\xff"}.at(pick(6));
  }

  void change_file(const Path& path) {
    const int64_t at = some_size();
    switch (pick(5)) {
      case 0:
        return write_at(path, at, some_bytes());
      case 1:
        return write_at(path, status_of(path).st_size, some_bytes());
      case 2:
        return fs::resize_file(path, at);
      case 3:
        return punch(path, at, some_size() + 1);
      default:
        const Path name = new_path();
        std::error_code taken;
        fs::create_hard_link(path, name, taken);
    }
  }

  void change_metadata(const Path& path) {
    if (pick(3) == 0 || fs::is_symlink(path)) return set_mtime(path, pick(2'000'000'000), pick(1000));
    if (pick(2) == 0) return set_xattr(path, text("user.{}", pick(2)), std::string(pick(3), 'v'));
    check(::chmod(path.c_str(), 0700 | pick(0100)));
  }

  void replace(const Path& path) {
    fs::remove_all(path);
    const int64_t choice = pick(9);
    std::error_code impossible;
    if (choice < 3) write_file(path, some_bytes());
    if (choice >= 3 && choice < 6) fs::create_directory(path);
    if (choice == 6) fs::create_symlink("..", path);
    if (choice == 7) fs::rename(existing(), path, impossible);
  }

  Path top_;
  std::mt19937_64 random_;
};

}  // namespace rehome::testing
