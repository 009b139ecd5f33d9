// A fixture that takes the archive through the steps of a live move.
#pragma once

#include <sys/xattr.h>
#include <unistd.h>

#include "sdk/internal/os/system_info.h"
#include "tests/plugins/data/archive/mutator.h"

namespace rehome::testing {

inline void set_mode(const Path& path, mode_t mode) { check(::chmod(path.c_str(), mode)); }

inline std::vector<Path> all_below(const Path& top) {
  std::vector<Path> paths(fs::recursive_directory_iterator{top}, {});
  std::sort(paths.begin(), paths.end());
  return paths;
}

// Makes random changes, and leaves some names read-only, setuid, setgid or owned by another user.
inline void change(const Path& top, Mutator& mutator, int count) {
  for (const Path& path : all_below(top)) {
    const mode_t mode = status_of(path).st_mode;
    if ((mode & S_IWUSR) == 0) set_mode(path, (mode & ALLPERMS) | S_IWUSR);
  }
  for (int i = 0; i < count; ++i) mutator.mutate();
  const User nobody = must(find_user("nobody"));
  for (const Path& path : all_below(top)) {
    const struct stat status = status_of(path);
    if (::geteuid() == 0 && path.filename() == "a b" && status.st_uid == 0)
      check(::lchown(path.c_str(), nobody.uid, nobody.gid));
    if (S_ISLNK(status.st_mode)) continue;
    if (path.filename() == "a0") set_mode(path, 0555);
    if (path.filename() == "b" && (status.st_mode & S_ISUID) == 0) set_mode(path, 06755);
    if (path.filename() == "a") ::removexattr(path.c_str(), "user.0");
  }
}

inline std::map<Path, std::pair<uid_t, gid_t>> owners_in(const Path& top) {
  std::map<Path, std::pair<uid_t, gid_t>> owners;
  for (const Path& path : all_below(top)) {
    owners[path.lexically_relative(top)] = {status_of(path).st_uid, status_of(path).st_gid};
  }
  return owners;
}

class ArchiveLive : public ArchiveTest {
 protected:
  ArchiveLive() {
    cut_short.on_fault = [this](const std::string& point) -> Status {
      return point == fault ? waiting(Code::other, "cut short") : Status();
    };
  }

  void fill() {
    for (const char* name : {"one/changed", "one/kept", "two/kept", "two/linked"})
      write_file(source / name, name);
    fs::create_hard_link(source / "two/linked", source / "two/linked too");
    set_xattr(source / "two/kept", "user.note", "kept");
    set_mode(source / "two/kept", 04555);
    write_file(source / "app.db", database_bytes());
  }

  void prepare(const std::string& user = "") {
    must(apply(send_live(false)));
    digest_of(assemble_ahead(user), cache);
  }

  // Sends the last round, lands the tree, and returns that round.
  Round cut() {
    Round round = send_live(true);
    for (const Path& database : databases) round.databases.push_back({database});
    must(apply(round));
    const Path tree = assemble();
    EXPECT_EQ(digest_of(tree, cache), round.files);
    must(rename_durably(tree, landed));
    return round;
  }

  SendRequest request_back() {
    const std::vector<Path> found = must(context.call(hooks::archive_survey, {landed, selection})).databases;
    databases = found;
    return {.host = host,
            .dir = landed,
            .selection = selection,
            .databases = found,
            .prefix = "back/",
            .round = RoundId::random(),
            .base = latest,
            .stopped = true,
            .learnt = cache};
  }

  Round send_back() {
    const SendRequest request = request_back();
    return accept(request, must(context.call(hooks::archive_send, request)));
  }

  ApplyRequest seeding(const Round& round) const {
    return {.host = host, .round = round, .staging = staging, .seed = source, .selection = selection};
  }

  Path cache = box.scratch() / "cache";
  Path landed = box.scratch() / "landed";
  WatchedCall cut_short{box};
  std::string fault;
};

}  // namespace rehome::testing
