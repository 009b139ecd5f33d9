// Segments as stock tools see them, and segments that must not land.
#include <unistd.h>

#include "plugins/data/archive/file_segment.h"
#include "plugins/lib/transfer/segments.h"
#include "tests/plugins/data/archive/fixture.h"

namespace rehome::testing {
namespace {

class ArchiveSegments : public ArchiveTest {
 protected:
  // What the script printed, errors included. It finds the key in $KEY.
  std::string shell(const Path& directory, const std::string& script) {
    fs::create_directories(directory);
    write_file(box.scratch() / "script", "set -euo pipefail\n" + script);
    const std::string command = text("cd '{0}' && KEY='{1}/key.txt' bash '{1}/script' >'{1}/output' 2>&1",
                                     directory, box.scratch().path());
    EXPECT_EQ(std::system(command.c_str()), 0) << script;
    return must(read_file(box.scratch() / "output"));
  }

  Path file_of(const Segment& segment) const {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(box.store_dir())) {
      if (entry.path().native().ends_with(segment.key)) return entry.path();
    }
    throw std::runtime_error("the segment is not in the store");
  }

  std::string open_with_stock_tools(const Segment& segment, const Path& directory, const char* locale = "C") {
    return shell(directory, text("age -d -i \"$KEY\" '{}' | zstd -d | LC_ALL={} tar xp --xattrs",
                                 file_of(segment), locale));
  }

  Round round_of(std::string plaintext) {
    const RoundId id = RoundId::random();
    SegmentSender sender(context, box.key(), "", text("made/{}/", id), ".tar");
    must(sender.send(std::move(plaintext)));
    return {.id = id, .file_segments = must(sender.finish()), .bytes = 100};
  }

  static std::string tar_of(const std::vector<std::string>& members) {
    archiving::TarWriter tar;
    for (const std::string& content : members) must(tar.add({.path = "member"}, content));
    return must(tar.finish());
  }

  void expect_nothing_lands(const Round& round) {
    const Error error = error_in(apply(round));
    EXPECT_EQ(error.outcome, Outcome::fail) << error.str();
    EXPECT_EQ(error.code, Code::corrupt) << error.str();
    EXPECT_FALSE(context.call(hooks::archive_assemble, {staging}));
  }
};

TEST_F(ArchiveSegments, OpenWithStockToolsWithoutAWarning) {
  write_file(source / "dir/photo.jpg", random_bytes(3 * mib));
  write_file(source / "dir/empty", "");
  write_file(source / "caf\xc3\xa9 cafe\xcc\x81", "UTF-8");
  write_file(source / std::string(200, '\xff') / "\xfe\n", "not UTF-8");
  fs::create_symlink(std::string(200, '\xff'), source / "symlink");
  fs::create_hard_link(source / "dir/photo.jpg", source / "link");
  set_xattr(source / "link", "user.note", "kept");
  const Round round = send();
  ASSERT_EQ(round.file_segments.size(), 1U);
  EXPECT_THAT(round.file_segments[0].key, ::testing::EndsWith("/files-000001.tar.zst.age"));
  for (const char* locale : {"C", "C.UTF-8"}) {
    const Path opened = box.scratch() / locale;
    EXPECT_EQ(open_with_stock_tools(round.file_segments[0], opened, locale), "");
    EXPECT_EQ(fs::remove_all(opened / text(".rehome-{}", round.id)), 2U);
    check(::chmod(opened.c_str(), status_of(source).st_mode));
    for (const Path& top : {source, opened}) set_mtime(top, 1000);
    EXPECT_EQ(describe_tree(opened), describe_tree(source));
  }
}

TEST_F(ArchiveSegments, EachOpensAloneAndALargeFileCanBeJoinedByHand) {
  write_at(source / "large", 0, random_bytes(9 * mib));
  write_at(source / "large", 10 * mib, "after a hole");
  write_file(source / "photo", random_bytes(4 * mib));
  fs::create_hard_link(source / "large", source / "link");
  const Round round = send();
  EXPECT_GE(round.file_segments.size(), 3U);
  const Path opened = box.scratch() / "opened";
  for (const Segment& segment : round.file_segments) {
    EXPECT_LT(segment.size, static_cast<int64_t>(segment_limit));
    EXPECT_EQ(open_with_stock_tools(segment, opened), "");
  }
  shell(opened,
        R"(awk '$1 == "data" && $2 == "large" {print $3, $5}' .rehome-*/*.index | while read -r at part; do
                     dd if="$part" of=large bs=1M seek="$at" oflag=seek_bytes conv=notrunc status=none
                   done)");
  for (const char* name : {"large", "photo"}) {
    EXPECT_EQ(sha256(must(read_file(opened / name))), sha256(must(read_file(source / name)))) << name;
  }
}

TEST_F(ArchiveSegments, StayBoundedWithManyEmptyFilesAndNamesLikeTheirOwn) {
  SendRequest request = next_request();
  for (int i = 0; i < 3500; ++i) write_file(source / std::to_string(i), "");
  write_file(source / text(".rehome-{}/000001.index", request.round), "rehome-files 1\nremove 1\n");
  const Round round = accept(request, must(context.call(hooks::archive_send, request)));
  EXPECT_GE(round.file_segments.size(), 2U);
  must(apply(round));
  EXPECT_EQ(describe_tree(assemble()), describe_tree(source));
}

TEST_F(ArchiveSegments, ThatAreDamagedOrForAnotherKeyLandNothing) {
  write_file(source / "file", random_bytes(200 * kib));
  const Round round = send();
  const Path stored = file_of(round.file_segments.at(0));
  const std::string good = must(read_file(stored));
  std::string flipped = good;
  flipped[flipped.size() / 2] ^= 1;
  for (const std::string& bad : {flipped, good.substr(0, good.size() - 1), good.substr(0, 70 * kib)}) {
    write_file(stored, bad);
    expect_nothing_lands(round);
    EXPECT_TRUE(fs::is_empty(staging / "tree"));
  }
  fs::remove(stored);
  expect_nothing_lands(round);

  write_file(stored, good);
  write_file(box.scratch() / "key.txt", Key::generate().file_text());
  expect_nothing_lands(round);
  write_file(box.scratch() / "key.txt", box.key().file_text());
  must(apply(round));
  EXPECT_EQ(digest_of(assemble()), round.files);
}

TEST_F(ArchiveSegments, ThatAreHostileWriteNothingOutside) {
  const std::string outside = box.scratch() / "outside";
  write_file(Path(outside) / "victim", "safe");
  const TreeDescription before = describe_tree(outside);
  const auto put = [](std::string_view kind, std::string_view path, int size = 0,
                      std::string_view rest = "%") {
    return text("put {} {} {} 777 0 % 0 % 1 0 {}\n", kind, path, size, rest);
  };
  const auto indexed = [&](const std::string& lines, std::vector<std::string> members = {}) {
    members.push_back("rehome-files 1\n" + lines);
    return tar_of(members);
  };
  const std::string good = indexed(put("file", "f", 4) + "data f 0 4 member\n", {"evil"});
  const std::string door = put("symlink", "door", 0, outside);
  const std::vector<std::string> hostile{
      indexed(put("file", "../../outside/victim")),
      indexed(put("file", "a/%2e%2e/%2e%2e/%2e%2e/outside/victim")),
      indexed(put("file", outside + "/victim")),
      indexed(put("file", "..%00x")),
      indexed(put("symlink", "%", 0, outside)),
      indexed(door + put("file", "door/victim")),
      indexed(door + "remove door/victim\n"),
      indexed(door + "patch file door 4 777 0 % 0 % 1 0 %\n"),
      indexed(put("symlink", "f", 4, outside + "/victim") + "data f 0 4 member\n", {"evil"}),
      indexed("remove ../../outside\n"),
      indexed("remove %\n"),
      indexed(put("link", "f", 0, outside + "/victim")),
      indexed(put("link", "f", 0, "../../outside/victim")),
      indexed(put("device", "f")),
      indexed(put("file", "f", 0, "% security.selinux x")),
      indexed(put("file", "f", 0, "% trusted.overlay.redirect x")),
      indexed(put("file", "f", 0, "% system.posix_acl_access x")),
      indexed(put("file", "b") + put("file", "a")),
      indexed(put("file", "f", 3) + "data f 0 4 member\n", {"evil"}),
      indexed(put("file", "f", 4) + "data f 9223372036854775807 4 member\n", {"evil"}),
      indexed(put("file", "f", 4) + "data f 0 4 member\n"),
      indexed(put("file", "f", 4) + "hole f -1 2\n"),
      indexed(put("file", "f", 101) + "data f 0 101 member\n", {std::string(101, 'x')}),
      indexed("", {"unlisted"}),
      tar_of({"no index"}),
      tar_of({"rehome-files 2\n"}),
      good.substr(0, good.find("data f")),
      std::string(2000, 'x'),
  };
  for (size_t i = 0; i < hostile.size(); ++i) {
    SCOPED_TRACE(i);
    expect_nothing_lands(round_of(hostile[i]));
  }
  must(apply(round_of(good)));
  EXPECT_EQ(must(read_file(assemble() / "f")), "evil");

  must(apply(round_of(indexed(door + put("link", "f", 0, "door/victim")))));
  EXPECT_THAT(must(list_directory(assemble())), ElementsAre("door"));
  EXPECT_EQ(describe_tree(outside), before);
}

TEST_F(ArchiveSegments, MustHaveAPlaceForEveryStagedDatabase) {
  must(apply(send()));
  write_file(source / "late.db", database_bytes());
  databases = {"late.db"};
  const Error error = error_in(context.call(hooks::archive_assemble, assemble_request()));
  EXPECT_EQ(error.code, Code::corrupt);
  EXPECT_THAT(error.reason, HasSubstr("late.db"));
}

}  // namespace
}  // namespace rehome::testing
