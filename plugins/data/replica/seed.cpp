#include "plugins/data/replica/seed.h"

#include <fcntl.h>
#include <unistd.h>

#include "plugins/data/replica/image.h"
#include "plugins/data/replica/staging.h"

namespace rehome::replica {
namespace {

constexpr int64_t copy_step = int64_t{64} << 20U;

// The kernel shares extents where the file system can. Says how far it came, which may be nowhere.
Result<int64_t> copy_in_kernel(const Context& context, const Image& image, const File& copy) {
  off64_t from = 0;
  off64_t to = 0;
  while (to < image.size()) {
    TRY(context.carry_on());
    const auto size = static_cast<size_t>(std::min(copy_step, image.size() - to));
    if (::copy_file_range(image.file().fd(), &from, copy.fd(), &to, size, 0) <= 0) break;
    // Only a hint: the disk then works during the next step.
    ::sync_file_range(copy.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  return to;
}

Status copy_image(const Context& context, const Image& image, const Path& path) {
  const File copy = TRY(File::open(path, O_WRONLY | O_CREAT | O_EXCL));
  BlockSet rest = image.logged_blocks();
  rest.add_from(TRY(copy_in_kernel(context, image, copy)));
  std::string bytes;
  for (const Extent extent : rest.extents(image.size())) {
    TRY(context.carry_on());
    bytes.resize(static_cast<size_t>(extent.size));
    TRY(image.read(extent.offset, bytes));
    TRY(copy.write_at(extent.offset, bytes));
  }
  return copy.sync();
}

}  // namespace

Status copy_seed(Context& context, const ApplyRequest& request) {
  for (const Database& database : request.round.databases) {
    const Place place = TRY(Place::find(request.seed, database.path));
    const std::optional<Image> image = TRY(Image::open(context, place));
    if (!image) return failure(Code::corrupt, "this box's own copy lacks the database {}", database.path);
    TRY(copy_image(context, *image, staged_file(request.staging, database.path)));
    TRY(require_unchanged(place, image->stamp()));
  }
  return context.fault_point("replica.seeded");
}

}  // namespace rehome::replica
