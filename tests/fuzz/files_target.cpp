// File segments, extracted to a real directory.
#include <unistd.h>

#include "plugins/data/archive/file_segment.h"
#include "plugins/data/archive/staged_tree.h"
#include "tests/fuzz/targets.h"

namespace rehome::fuzzing {
namespace {

using archiving::Entry;
using archiving::Extent;

constexpr std::string_view index_heading = "rehome-files 1\n";
constexpr int64_t sealed_size = 64;

// A temporary directory with the tree to extract into, and a file outside the tree that must stay unchanged.
class ScratchDirectory {
 public:
  ScratchDirectory() {
    std::string name = std::filesystem::temp_directory_path() / "rehome-fuzz-XXXXXX";
    require(::mkdtemp(name.data()) != nullptr, "there is room to extract");
    top_ = name;
    require(write_durably(outside() / "victim", "safe").has_value(), "there is room to extract");
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() { static_cast<void>(remove_durably(top_)); }

  Path tree() const { return top_ / "tree"; }
  Path outside() const { return top_ / "outside"; }

 private:
  Path top_;
};

// Aborts before a step that could reach outside the scratch directory, and points every symlink at the victim
// file or its directory.
class Guard final : public archiving::ChangeSink {
 public:
  Guard(ChangeSink& next, Path outside) : next_(next), outside_(std::move(outside)) {}

  Status remove(const std::string& path) override { return next_.remove(checked(path)); }
  Status put(const Entry& entry) override { return next_.put(redirected(entry)); }
  Status patch(const Entry& entry) override { return next_.patch(redirected(entry)); }
  Status punch(const Extent& hole) override { return next_.punch(hole); }
  Status write(int64_t offset, std::string_view bytes) override {
    written_ += std::ssize(bytes);
    require(written_ <= sealed_size, "no more is written than was sealed");
    require(offset >= 0 && offset + std::ssize(bytes) <= size_, "a write lies within its file");
    return next_.write(offset, bytes);
  }

 private:
  static const std::string& checked(const std::string& path) {
    require(!path.starts_with('/') && path.find('\0') == std::string::npos &&
                ("/" + path + "/").find("/../") == std::string::npos,
            "a path stays in the tree");
    return path;
  }

  Entry redirected(Entry entry) {
    checked(entry.path);
    if (entry.kind == archiving::Kind::link) checked(entry.target);
    if (entry.kind == archiving::Kind::symlink)
      entry.target = entry.target.size() % 2 == 0 ? outside_ : outside_ / "victim";
    size_ = entry.size;
    return entry;
  }

  ChangeSink& next_;
  Path outside_;
  int64_t written_ = 0;
  int64_t size_ = 0;
};

// Builds a segment from `input`, which is an index followed by the content of each member, separated by NULs.
std::string tar_around(std::string_view input) {
  std::vector<std::string_view> members = split(input, '\0');
  std::rotate(members.begin(), members.begin() + 1, members.end());
  archiving::TarWriter tar;
  for (const std::string_view member : members)
    require(tar.add({.path = "member"}, member).has_value(), "a tar can be made");
  return tar.finish().value();
}

bool extract(std::string_view input) {
  static const ScratchDirectory scratch;
  std::filesystem::remove_all(scratch.tree());
  std::filesystem::create_directory(scratch.tree());
  archiving::StagedTree tree = archiving::StagedTree::open(scratch.tree()).value();
  archiving::TreeBuilder builder(tree);
  Guard guard(builder, scratch.outside());
  const std::string segment = input.starts_with(index_heading) ? tar_around(input) : std::string(input);
  // The second is a later round, which finds the symlinks of the first.
  const bool is_taken = archiving::SegmentUnpacker(guard, sealed_size).unpack(segment).has_value();
  Guard again(builder, scratch.outside());
  static_cast<void>(archiving::SegmentUnpacker(again, sealed_size).unpack(segment));
  require(list_directory(scratch.outside()).value().size() == 1 &&
              read_file(scratch.outside() / "victim") == "safe",
          "nothing is written through a symlink");
  return is_taken;
}

std::vector<std::string> files_seeds() {
  std::string index(index_heading);
  index +=
      "put directory % 0 755 0 root 0 root 1 0 %\n"
      "put symlink door 0 777 0 % 0 % 1 0 ab\n"
      "put directory e 0 700 0 % 0 % 1 0 % user.name value\n"
      "put file e/victim 9 644 0 % 0 % 1 0 %\n"
      "data e/victim 0 4 member\n"
      "hole e/victim 4 5\n"
      "put link f 0 644 0 % 0 % 1 0 e/victim\n"
      "patch file g%20h 3 600 0 % 0 % 1 0 %\n"
      "remove i\n";
  index.append("\0evil", 5);
  return {index, tar_around(index)};
}

}  // namespace

Target files_target() { return {"files", extract, files_seeds}; }

}  // namespace rehome::fuzzing
