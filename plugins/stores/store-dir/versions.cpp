#include "plugins/stores/store-dir/versions.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "sdk/cpp/base/digest.h"

namespace rehome::store_dir {
namespace {

constexpr off_t largest_hashed = off_t{256} << 10U;
constexpr long signature_range = 1000;
constexpr long signature = 777;

bool is_signed(const struct stat& status) { return status.st_mtim.tv_nsec % signature_range == signature; }

std::string identity_of(const struct stat& status) {
  return text("{:x}-{:x}-{}.{:09}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
              status.st_mtim.tv_nsec);
}

}  // namespace

void sign_mtime(const File& file) {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  now.tv_nsec += signature - now.tv_nsec % signature_range;
  const std::array<timespec, 2> times{now, now};
  // A failure only costs hashing.
  ::futimens(file.fd(), times.data());
}

Result<std::string> read_version(const File& file, const Context& context, const Streams& output) {
  const struct stat status = TRY(file.status());
  const bool hashed = status.st_size <= largest_hashed || !is_signed(status);
  if (!hashed && !output.write) return identity_of(status);

  Sha256 hasher;
  std::string buffer(std::min(static_cast<size_t>(status.st_size) + 1, transfer_size), '\0');
  for (int64_t offset = 0;; offset += static_cast<int64_t>(buffer.size())) {
    const size_t count = TRY(file.read_at(offset, buffer));
    const std::string_view bytes(buffer.data(), count);
    if (hashed) hasher.update(bytes);
    if (output.write && count > 0) TRY(output.write(bytes));
    if (count < buffer.size()) break;
    TRY(context.check_not_cancelled());
  }
  return hashed ? hasher.finish().str() : identity_of(status);
}

std::optional<std::string> stamp_of(const struct stat& status) {
  if (!is_signed(status)) return std::nullopt;
  return identity_of(status);
}

}  // namespace rehome::store_dir
