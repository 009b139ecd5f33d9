#include "plugins/stores/store-dir/root.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <thread>

#include "plugins/lib/files/bytes.h"
#include "plugins/lib/store/store_contract.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/internal/store/document.h"

namespace rehome::store_dir {
namespace {

constexpr size_t longest_scheme = 12;

bool is_alphanumeric(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

Failure foreign_url(std::string_view url) {
  const size_t end = url.find("://");
  const std::string_view scheme = url.substr(0, end);
  if (end > longest_scheme || !std::all_of(scheme.begin(), scheme.end(), is_alphanumeric)) {
    return failure(Code::invalid, "the store's address is not a URL: write it as file:///path/to/folder");
  }
  return failure(Code::invalid,
                 "store-dir serves file:// stores, not {}://; wire `store` to a plugin that does", scheme);
}

struct Marker {
  static constexpr int64_t format = 1;
  std::string kind = "rehome store";
  REHOME_FIELDS(kind)
};

constexpr auto shortest_lock_pause = 50us;
constexpr auto longest_lock_pause = 2000us;

Failure no_store(const Path& path) {
  return waiting(
      Code::unavailable,
      "there is no store at {}; check the address, mount it or, if it is new, run `rehome store create`",
      path);
}

Failure unexpected_file_type(const Path& path) {
  return failure(Code::corrupt, "{} is neither a plain file nor a folder; move it out of the store", path);
}

Status check_marker(const File& marker) {
  std::array<char, 1024> bytes{};
  const size_t size = TRY(marker.read_at(0, bytes));
  const Result<Marker> read = from_document<Marker>({bytes.data(), size}, marker.path().native());
  // Code::corrupt would blame whichever object the caller asked for.
  if (!read) return waiting(Code::unavailable, "{}", read.error().reason);
  return {};
}

// Hashes a key to the offset of one byte, far past the marker's end. The range suits NFS servers with 32-bit
// offsets.
off_t lock_offset_of(const ObjectKey& key) {
  const Digest digest = sha256(key.whole);
  const uint32_t offset = word_at(digest.bytes(), 0);
  return static_cast<off_t>(offset >> 2U | 1U << 29U);
}

struct flock byte_at(off_t offset, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

}  // namespace

Result<Path> root_of(std::string_view url) {
  constexpr std::string_view scheme = "file://";
  if (!url.starts_with(scheme)) return foreign_url(url);
  std::string_view path = url.substr(scheme.size());
  if (!path.starts_with('/') || path.find('\0') != std::string_view::npos) {
    return failure(Code::invalid, "a file:// store needs an absolute path, as in file:///srv/rehome");
  }
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return Path(path);
}

Result<ObjectKey> parse_key(std::string_view key) {
  TRY(check_key(key));
  const std::vector<std::string_view> segments = split(key, '/');
  return ObjectKey{std::string(key), Folders(segments.begin(), segments.end() - 1),
                   std::string(segments.back())};
}

Result<Folders> parse_prefix(std::string_view prefix) {
  TRY(check_prefix(prefix));
  const std::vector<std::string_view> segments = split(prefix, '/');
  return Folders(segments.begin(), segments.end() - 1);
}

Failure store_io_error(std::string_view action, const Path& path) {
  Failure failed = os_error(errno, action, path.native());
  failed.value().code = Code::unavailable;
  return failed;
}

Result<std::optional<File>> open_folder(const File& parent, const std::string& name) {
  const Path path = parent.path() / name;
  Fd fd(::openat(parent.fd(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (fd) return File(std::move(fd), path);
  if (errno == ENOENT) return std::nullopt;
  if (errno != ENOTDIR) return store_io_error("cannot open", path);
  struct stat found {};
  const bool present = ::fstatat(parent.fd(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) == 0;
  if (present && S_ISLNK(found.st_mode)) return unexpected_file_type(path);
  return std::nullopt;
}

Result<std::optional<File>> open_object(const File& folder, const std::string& name) {
  const Path path = folder.path() / name;
  // Without O_NONBLOCK, a FIFO would hang the call.
  Fd fd(::openat(folder.fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!fd && errno == ENOENT) return std::nullopt;
  if (!fd) return errno == ELOOP ? unexpected_file_type(path) : store_io_error("cannot open", path);
  File file(std::move(fd), path);
  const mode_t mode = TRY(file.status()).st_mode;
  if (S_ISDIR(mode)) return std::nullopt;
  if (!S_ISREG(mode)) return unexpected_file_type(path);
  return file;
}

Result<std::vector<std::string>> names_in(const File& folder) {
  const int own = ::openat(folder.fd(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (own < 0 && errno == ENOENT) return {};
  if (own < 0) return store_io_error("cannot list", folder.path());
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(own), ::closedir);
  if (!stream) {
    const Fd unused(own);
    return store_io_error("cannot list", folder.path());
  }
  std::vector<std::string> names;
  errno = 0;
  while (const dirent* entry = ::readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return store_io_error("cannot list", folder.path());
  return names;
}

Status sync_chain(const FolderChain& chain) {
  for (const File& folder : chain) TRY(folder.sync());
  return {};
}

// Unlock explicitly. Merely closing the marker would leave the lock with any child that another thread has
// forked and that has not yet called exec.
KeyLock::~KeyLock() {
  struct flock range = byte_at(offset_, F_UNLCK);
  if (marker_ >= 0) ::fcntl(marker_, F_OFD_SETLK, &range);
}

std::string Root::marker_text() { return to_document(Marker{}); }

Result<Root> Root::open(const Path& path, Access access) {
  Fd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return errno == ENOENT ? no_store(path) : store_io_error("cannot open the store at", path);
  const Path marker_path = path / marker_name;
  const int how = access == Access::write ? O_RDWR : O_RDONLY;
  Fd marker(::openat(folder.get(), marker_name, how | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!marker) return errno == ENOENT ? no_store(path) : store_io_error("cannot open", marker_path);
  Root root(File(std::move(folder), path), File(std::move(marker), marker_path));
  TRY(check_marker(root.marker_));
  return root;
}

Result<std::optional<FolderChain>> Root::descend(const Folders& folders) const {
  Fd top(::fcntl(folder_.fd(), F_DUPFD_CLOEXEC, 0));
  if (!top) return store_io_error("cannot open", folder_.path());
  FolderChain chain;
  chain.emplace_back(std::move(top), folder_.path());
  for (const std::string& name : folders) {
    std::optional<File> next = TRY(open_folder(chain.back(), name));
    if (!next) return std::nullopt;
    chain.push_back(std::move(*next));
  }
  return chain;
}

Result<std::optional<KeyLock>> Root::try_lock(const ObjectKey& key) const {
  struct flock range = byte_at(lock_offset_of(key), F_WRLCK);
  if (::fcntl(marker_.fd(), F_OFD_SETLK, &range) == 0) return KeyLock(marker_.fd(), range.l_start);
  if (errno == EAGAIN || errno == EACCES || errno == EINTR) return std::nullopt;
  return store_io_error("cannot lock", marker_.path());
}

// This polls, because a blocking lock could not be cancelled, and its holder may be a stopped process.
Result<KeyLock> Root::lock(const ObjectKey& key, const Context& context) const {
  for (auto pause = shortest_lock_pause;; pause = std::min(2 * pause, longest_lock_pause)) {
    if (std::optional<KeyLock> taken = TRY(try_lock(key))) return std::move(*taken);
    TRY(context.check_not_cancelled());
    std::this_thread::sleep_for(pause);
  }
}

bool Root::is_locked(const ObjectKey& key) const {
  struct flock range = byte_at(lock_offset_of(key), F_RDLCK);
  return ::fcntl(marker_.fd(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace rehome::store_dir
