#include "sdk/internal/box/instance_user.h"

#include <fcntl.h>
#include <grp.h>
#include <unistd.h>

#include <map>
#include <sstream>

#include "sdk/cpp/base/digest.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome {
namespace {

struct UidRange {
  uint64_t first;
  uint64_t count;
};

// Above what useradd, /etc/subuid and systemd hand out, and below 2^31, which some programs take as negative.
constexpr UidRange wide_range{0x7000'0000, 0x0FFE'0000};
// For a container that has only 65536 uids.
constexpr UidRange narrow_range{40'000, 20'000};
constexpr int most_candidates = 64;

bool is_mapped(const UidRange& range, const char* map_file) {
  const Result<std::string> map = read_file(map_file);
  // A kernel without user namespaces has no such file.
  if (!map) return true;
  std::istringstream lines(*map);
  for (uint64_t first = 0, outside = 0, count = 0; lines >> first >> outside >> count;) {
    if (first <= range.first && range.first + range.count <= first + count) return true;
  }
  return false;
}

const UidRange& uid_range() {
  static const UidRange range =
      is_mapped(wide_range, "/proc/self/uid_map") && is_mapped(wide_range, "/proc/self/gid_map")
          ? wide_range
          : narrow_range;
  return range;
}

uid_t candidate_uid(const Incarnation& incarnation, int attempt) {
  uint64_t number = 0;
  for (const char byte : sha256(text("uid {} {}", incarnation, attempt)).raw)
    number = number << 8U | static_cast<unsigned char>(byte);
  return static_cast<uid_t>(uid_range().first + number % uid_range().count);
}

Path claim_of(const Disk& disk, uid_t uid) { return disk.root() / "users" / std::to_string(uid); }

Result<bool> has_account(uid_t uid) {
  const std::string number = std::to_string(uid);
  if (TRY(find_user(number)).name != number) return true;
  group entry{};
  group* found = nullptr;
  std::vector<char> buffer(4096);
  return ::getgrgid_r(uid, &entry, buffer.data(), buffer.size(), &found) == ERANGE || found != nullptr;
}

struct OwnUid {
  uid_t uid;
  bool is_claimed;
};

Result<OwnUid> own_uid(const Disk& disk, const Incarnation& incarnation) {
  // The whole sequence is searched for a claim, as an account that was in the way may have been deleted.
  std::vector<uid_t> unclaimed;
  for (int attempt = 0; attempt < most_candidates; ++attempt) {
    const uid_t uid = candidate_uid(incarnation, attempt);
    std::error_code error;
    if (std::filesystem::read_symlink(claim_of(disk, uid), error) == incarnation.str())
      return OwnUid{uid, true};
    if (error == std::errc::no_such_file_or_directory) {
      unclaimed.push_back(uid);
    } else if (error) {
      return os_error(error.value(), "cannot read", claim_of(disk, uid).native());
    }
  }
  for (const uid_t uid : unclaimed) {
    if (!TRY(has_account(uid))) return OwnUid{uid, false};
  }
  return failure(Code::conflict,
                 "this box has no uid left for another instance; give its container more uids");
}

// Changes the owner of a tree. It works on descriptors and follows no symlink, because processes of the old
// owner may be renaming entries meanwhile.
class OwnerChanger {
 public:
  OwnerChanger(uid_t uid, gid_t gid) : uid_(uid), gid_(gid) {}

  Status change_entries(const File& folder, bool is_top) {
    for (const std::string& name : TRY(list_directory(text("/proc/self/fd/{}", folder.fd())))) {
      if (is_top && is_reserved(name)) continue;
      Fd entry(::openat(folder.fd(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
      if (!entry && errno == ENOENT) continue;
      if (!entry) return os_error(errno, "cannot open", (folder.path() / name).native());
      TRY(change_entry(File(std::move(entry), folder.path() / name)));
    }
    return {};
  }

  std::vector<Path> linked_from_outside() const {
    std::vector<Path> paths;
    paths.reserve(links_.size());
    for (const auto& [inode, links] : links_) paths.push_back(links.front());
    return paths;
  }

 private:
  Status change_entry(const File& entry) {
    struct statx found {};
    if (::statx(entry.fd(), "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &found) != 0)
      return os_error(errno, "cannot inspect", entry.path().native());
    // What is mounted here may be shared with other instances.
    if ((found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return {};
    if (!S_ISDIR(found.stx_mode) && found.stx_nlink > 1 && found.stx_uid != uid_) {
      std::vector<Path>& seen = links_[found.stx_ino];
      seen.push_back(entry.path());
      if (seen.size() < found.stx_nlink) return {};
      links_.erase(found.stx_ino);
    }
    if (::fchownat(entry.fd(), "", uid_, gid_, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0)
      return os_error(errno, "cannot set the owner of", entry.path().native());
    return S_ISDIR(found.stx_mode) ? change_entries(entry, false) : Status();
  }

  uid_t uid_;
  gid_t gid_;
  std::map<uint64_t, std::vector<Path>> links_;  // By inode, for files of which some links are still unseen.
};

Status set_owner(const File& folder, uid_t uid, gid_t gid) {
  if (::fchown(folder.fd(), uid, gid) == 0) return {};
  return os_error(errno, "cannot set the owner of", folder.path().native());
}

}  // namespace

void find_own_user(const Disk& disk, const Incarnation& incarnation, Instance& instance) {
  if (!instance.app.user_per_instance) return;
  const Result<OwnUid> own = own_uid(disk, incarnation);
  instance.app.user = own ? text("{0}:{0}", own->uid) : per_instance_user;
}

Status claim_own_user(const Disk& disk, const Incarnation& incarnation, Instance& instance) {
  if (!instance.app.user_per_instance) return {};
  OwnUid own = TRY(own_uid(disk, incarnation));
  for (; !own.is_claimed; own = TRY(own_uid(disk, incarnation))) {
    const Path claim = claim_of(disk, own.uid);
    TRY(make_directories(claim.parent_path()));
    if (::symlink(incarnation.str().c_str(), claim.c_str()) != 0 && errno != EEXIST)
      return os_error(errno, "cannot create", claim.native());
    TRY(sync_directory(claim.parent_path()));
  }
  instance.app.user = text("{0}:{0}", own.uid);
  return {};
}

bool is_instance_uid(const Disk& disk, uid_t uid) { return is_present(claim_of(disk, uid)).value_or(false); }

User sample_instance_user() {
  const auto uid = static_cast<uid_t>(uid_range().first);
  return {per_instance_user, uid, uid, "/"};
}

Status make_private(const Path& dir) {
  const std::optional<struct stat> found = TRY(inspect(dir));
  if (!found || !S_ISDIR(found->st_mode) || (found->st_mode & (S_IRWXG | S_IRWXO)) == 0) return {};
  const File folder = TRY(File::open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  if (::fchmod(folder.fd(), private_directory) == 0) return {};
  return os_error(errno, "cannot set the mode of", dir.native());
}

Status keep_private(const Disk& disk, const Instance& instance, bool is_running) {
  if (!instance.app.user_per_instance) return {};
  const std::optional<struct stat> found = TRY(inspect(instance.dir));
  return found && (!is_running || is_instance_uid(disk, found->st_uid)) ? make_private(instance.dir)
                                                                        : Status();
}

Result<std::vector<Path>> hand_over_directory(const Disk& disk, const Instance& instance) {
  const bool is_own = instance.app.user_per_instance;
  const std::optional<struct stat> found = TRY(inspect(instance.dir));
  if (!found || !(is_own || is_instance_uid(disk, found->st_uid))) return std::vector<Path>();
  if (is_own) TRY(make_private(instance.dir));
  const User user = TRY(find_user(instance.app.user));
  if (found->st_uid == user.uid) return std::vector<Path>();

  const File top = TRY(File::open(instance.dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  // Lock out the shared user, as whom other instances may still be running.
  if (is_own) TRY(set_owner(top, ::geteuid(), ::getegid()));
  OwnerChanger changer(user.uid, user.gid);
  TRY(changer.change_entries(top, true));
  // The top's owner says that the rest is done, so it comes last, also on disk.
  TRY(top.sync_file_system());
  TRY(set_owner(top, user.uid, user.gid));
  return changer.linked_from_outside();
}

}  // namespace rehome
