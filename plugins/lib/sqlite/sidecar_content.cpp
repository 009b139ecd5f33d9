#include "plugins/lib/sqlite/sidecar_content.h"

#include <fcntl.h>
#include <unistd.h>

#include "sdk/internal/os/files.h"

namespace rehome {

bool has_sidecar_content(int directory, const std::string& name) {
  using namespace std::string_view_literals;
  struct stat status {};
  if (::fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return true;
  if (!S_ISREG(status.st_mode)) return false;
  const Fd file(::openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::array<char, 4> first{};
  if (!file || ::pread(file.get(), first.data(), first.size(), 0) < 0) return true;
  const std::string_view beginning(first.data(), first.size());
  // Empty, not yet written, or a journal whose header was cleared at a commit.
  return beginning == "\0\0\0\0"sv || is_magic_of_sidecar(name, beginning);
}

bool is_magic_of_sidecar(std::string_view name, std::string_view beginning) {
  using namespace std::string_view_literals;
  if (name.ends_with(wal_suffix)) return beginning.starts_with("\x37\x7f\x06"sv);
  if (name.ends_with(journal_suffix)) return beginning == "\xd9\xd5\x05\xf9"sv;
  // The index begins with the number 3007000, in its machine's byte order.
  return beginning == "\x18\xe2\x2d\x00"sv || beginning == "\x00\x2d\xe2\x18"sv;
}

}  // namespace rehome
