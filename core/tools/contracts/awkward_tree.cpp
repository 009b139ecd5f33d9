#include "core/tools/contracts/awkward_tree.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/os/files.h"

namespace rehome::contracts {
namespace {

constexpr int64_t hole_size = int64_t{1} << 20U;

Status checked(int returned, const Path& path) {
  return returned == 0 ? Status() : os_error(errno, "cannot set up", path.native());
}

Status write_plainly(const Path& path, std::string_view bytes, int64_t offset = 0) {
  TRY(make_directories(path.parent_path(), 0750));
  return TRY(File::open(path, O_WRONLY | O_CREAT, 0640)).write_at(offset, bytes);
}

Result<std::string> describe_entry(const Path& path) {
  const struct stat status = TRY(inspect(path)).value();
  std::error_code unreadable;
  if (S_ISLNK(status.st_mode)) return text("a link to {}", std::filesystem::read_symlink(path, unreadable));
  if (S_ISDIR(status.st_mode)) return text("a directory of mode {:o}", status.st_mode & ALLPERMS);
  return text("a file of mode {:o}, time {}, {} names and {} bytes with the hash {}",
              status.st_mode & ALLPERMS, status.st_mtime, status.st_nlink, status.st_size,
              sha256(TRY(read_file(path))).str().substr(0, 8));
}

using TreeDescription = std::map<std::string, std::string>;

Result<TreeDescription> describe_tree(const Path& dir, const std::vector<Path>& except) {
  TreeDescription entries;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator each(dir, error), end; !error && each != end;
       each.increment(error)) {
    const std::string name = each->path().lexically_relative(dir);
    if (std::ranges::none_of(except, [&](const Path& skipped) { return name.starts_with(skipped.native()); }))
      entries[name] = TRY(describe_entry(each->path()));
  }
  if (error) return os_error(error.value(), "cannot read", "the directory");
  return entries;
}

}  // namespace

Status make_awkward_tree(const Path& dir, size_t largest) {
  const std::string deep = text("{0}/{0}/{0}/{1}", std::string(60, 'd'), std::string(255, 'n'));
  for (const char* name :
       {"plain", "with space", "line\nbreak", "-dash", ".hidden", "caf\xc3\xa9", "not-utf8-\xff",
        "doomed/inside", "becomes-directory", "grows", "script", deep.c_str()})
    TRY(write_plainly(dir / name, name));
  TRY(write_plainly(dir / "empty", ""));
  TRY(write_plainly(dir / "large", random_bytes(largest)));
  TRY(write_plainly(dir / "sparse", "after a hole", hole_size));
  TRY(make_directories(dir / "empty-directory", 0710));
  TRY(checked(::chmod((dir / "script").c_str(), 0555), dir));
  TRY(checked(::link((dir / "plain").c_str(), (dir / "hard-link").c_str()), dir));
  TRY(checked(::symlink("plain", (dir / "link").c_str()), dir));
  TRY(checked(::symlink("nowhere", (dir / "dangling").c_str()), dir));
  constexpr std::array long_ago{timespec{1'000'000'000}, timespec{1'000'000'000}};
  return checked(::utimensat(AT_FDCWD, (dir / "plain").c_str(), long_ago.data(), 0), dir);
}

Status change_awkward_tree(const Path& dir) {
  TRY(remove_durably(dir / "doomed"));
  TRY(remove_durably(dir / "becomes-directory"));
  TRY(write_plainly(dir / "becomes-directory/new", "new"));
  TRY(write_plainly(dir / "grows", "more", 100));
  TRY(write_plainly(dir / "large", "the same size", 1000));
  TRY(TRY(File::open(dir / "sparse", O_WRONLY)).resize(10));
  TRY(rename_durably(dir / "with space", dir / "renamed"));
  TRY(remove_durably(dir / "link"));
  TRY(checked(::symlink("grows", (dir / "link").c_str()), dir));
  return checked(::chmod((dir / ".hidden").c_str(), 0400), dir);
}

Status require_same_tree(const Path& original, const Path& copy, const std::vector<Path>& except) {
  const auto shown = [](const std::string& name) { return escape_controls(name.substr(0, 40)); };
  const TreeDescription wanted = TRY(describe_tree(original, except));
  TreeDescription found = TRY(describe_tree(copy, except));
  for (const auto& [name, description] : wanted) {
    if (!found.contains(name)) return failure(Code::other, "the copy lacks '{}'", shown(name));
    if (found.at(name) != description)
      return failure(Code::other, "'{}' was {}, and its copy is {}", shown(name), description,
                     found.at(name));
    found.erase(name);
  }
  if (found.empty()) return {};
  return failure(Code::other, "the copy has '{}', which the original lacks", shown(found.begin()->first));
}

}  // namespace rehome::contracts
