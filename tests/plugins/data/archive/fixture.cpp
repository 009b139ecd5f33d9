#include "tests/plugins/data/archive/fixture.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <set>

#include "plugins/data/archive/plugin_state.h"
#include "plugins/data/archive/settled.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/hooks/seams.h"

namespace rehome::testing {
namespace {

std::string xattrs_of(const Path& path) {
  std::string names(4096, '\0');
  names.resize(std::max<ssize_t>(0, ::llistxattr(path.c_str(), names.data(), names.size())));
  std::set<std::string> pairs;
  for (const std::string_view name : split(names, '\0')) {
    if (!name.starts_with("user.")) continue;
    std::string value(4096, '\0');
    value.resize(::lgetxattr(path.c_str(), std::string(name).c_str(), value.data(), value.size()));
    pairs.insert(text("{}={}", name, to_hex(value)));
  }
  return join(pairs);
}

std::string describe_entry(const Path& path) {
  const struct stat status = status_of(path);
  std::string content;
  if (S_ISREG(status.st_mode)) content = sha256(must(read_file(path))).str();
  if (S_ISLNK(status.st_mode)) content = fs::read_symlink(path);
  return text("{:o} {}.{:09} {} [{}]", status.st_mode, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, content,
              xattrs_of(path));
}

}  // namespace

void check(int result) {
  if (result != 0) throw std::system_error(errno, std::generic_category());
}

void write_file(const Path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  must(must(File::open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644)).write_at(0, bytes));
}

void write_at(const Path& path, int64_t offset, std::string_view bytes) {
  must(must(File::open(path, O_WRONLY | O_CREAT, 0644)).write_at(offset, bytes));
}

void punch(const Path& path, int64_t offset, int64_t length) {
  check(::fallocate(must(File::open(path, O_WRONLY)).fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                    length));
}

void set_mtime(const Path& path, int64_t seconds, int64_t nanoseconds) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {seconds, nanoseconds}}};
  check(::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW));
}

void set_xattr(const Path& path, const std::string& name, std::string_view value) {
  // Where the scratch file system has none, the pictures agree on that.
  if (::lsetxattr(path.c_str(), name.c_str(), value.data(), value.size(), 0) != 0 && errno != ENOTSUP)
    check(-1);
}

struct stat status_of(const Path& path) {
  return must(inspect(path)).value();
}

std::string database_bytes(std::string_view rest) {
  return std::string("SQLite format 3\0", 16).append(rest);
}

void let_the_clock_tick() {
  const Time later = Time::now() + 60ms;
  ASSERT_TRUE(eventually([&] { return Time::now() > later; }));
}

bool has_reliable_times(const Path& directory) {
  return archiving::has_reliable_timestamps(must(File::open(directory, O_RDONLY)).fd());
}

TreeDescription describe_tree(const Path& top) {
  TreeDescription picture{{"", describe_entry(top / ".")}};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top)) {
    if (fs::is_other(entry.symlink_status())) continue;
    picture[entry.path().lexically_relative(top)] = describe_entry(entry.path());
  }
  std::map<ino_t, std::string> first_names;
  for (auto& [path, look] : picture) {
    look += " as " + first_names.emplace(status_of(top / path).st_ino, path).first->second;
  }
  return picture;
}

WatchedCall::WatchedCall(TestBox& box)
    : state_(std::make_shared<archiving::PluginState>()),
      inner_(box.context()),
      info_{.key_file = box.scratch() / "key.txt"} {}

Result<Value> WatchedCall::invoke(const char* hook, const Value& args, const Streams& streams) {
  if (std::string_view(hook) == hooks::progress.name) {
    on_progress(must(decode<ProgressStep>(args)).advanced);
  } else if (std::string_view(hook) == hooks::fault.name) {
    TRY(on_fault(must(decode<FaultPoint>(args)).point));
  } else {
    return inner_.invoke(hook, args, streams);
  }
  return Value::map();
}

ArchiveTest::ArchiveTest() { fs::create_directory(source); }

Result<Survey> ArchiveTest::survey() { return context.call(hooks::archive_survey, {source, selection}); }

SendRequest ArchiveTest::next_request(bool stopped) {
  databases = must(survey()).databases;
  const RoundId round = RoundId::random();
  return {host,  source, selection, databases, "", text("lanes/{}/", round),
          round, latest, state_dir, stopped};
}

Round ArchiveTest::accept(const SendRequest& request, const SentFiles& sent) {
  latest = request.round;
  return {.id = request.round,
          .base = request.base,
          .file_segments = sent.segments,
          .files = sent.digest,
          .bytes = sent.bytes};
}

Round ArchiveTest::send(bool stopped) {
  const SendRequest request = next_request(stopped);
  return accept(request, must(context.call(hooks::archive_send, request)));
}

Round ArchiveTest::send_live(bool stopped) {
  SendRequest request = next_request(stopped);
  request.live = true;
  return accept(request, must(context.call(hooks::archive_send, request)));
}

Result<Nothing> ArchiveTest::apply(const Round& round) {
  return context.call(hooks::archive_apply, {host, "", round, staging});
}

AssembleRequest ArchiveTest::assemble_request(const std::string& user) {
  AssembleRequest request{staging, {}, user};
  for (const Path& database : databases) {
    const Path file = box.scratch() / "replica" / database;
    if (!fs::exists(file)) write_file(file, must(read_file(source / database)));
    request.databases.push_back({database, file});
  }
  return request;
}

Path ArchiveTest::assemble(const std::string& user) {
  return must(context.call(hooks::archive_assemble, assemble_request(user))).tree;
}

Path ArchiveTest::assemble_ahead(const std::string& user) {
  return must(context.call(hooks::archive_assemble, {staging, {}, user, true})).tree;
}

Path ArchiveTest::land(const std::string& user) {
  const Round round = send();
  must(apply(round));
  Path tree = assemble(user);
  EXPECT_EQ(digest_of(tree).str(), round.files.str());
  return tree;
}

Digest ArchiveTest::digest_of(const Path& dir, const Path& cache) {
  return must(context.call(hooks::archive_digest, {host, dir, selection, databases, cache})).digest;
}

int64_t ArchiveTest::stored_size(const Round& round) {
  int64_t size = 0;
  for (const Segment& segment : round.file_segments) size += segment.size;
  return size;
}

}  // namespace rehome::testing
