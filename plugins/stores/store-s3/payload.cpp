#include "plugins/stores/store-s3/payload.h"

#include <fcntl.h>

namespace rehome::s3 {
namespace {

constexpr size_t piece_size = size_t{64} << 10U;
constexpr int64_t most_in_memory = int64_t{9} << 20U;

// Not Code::not_found or Code::conflict, which callers would take for statements about the object.
Failure spill_failed(const Error& error) {
  return caused_by(
      waiting(Code::unavailable, "cannot write a large object to this box's disk on its way to S3"),
      error.str());
}

}  // namespace

Payload::Payload(std::string bytes) : size_(static_cast<int64_t>(bytes.size())), digest_(sha256(bytes)) {
  if (!bytes.empty()) pieces_.push_back(std::move(bytes));
}

Result<Payload> Payload::gather(const Context& context, const Streams& input, const Path& spill_dir) {
  Payload payload;
  if (!input.read) return payload;
  Sha256 hasher;
  std::string buffer(piece_size, '\0');
  while (const size_t count = TRY(input.read(buffer))) {
    const std::string_view piece(buffer.data(), count);
    hasher.update(piece);
    if (const Status kept = payload.append(piece, spill_dir); !kept) return spill_failed(kept.error());
    TRY(context.check_not_cancelled());
  }
  payload.digest_ = hasher.finish();
  return payload;
}

Status Payload::append(std::string_view piece, const Path& spill_dir) {
  size_ += static_cast<int64_t>(piece.size());
  if (size_ <= most_in_memory) {
    pieces_.emplace_back(piece);
    return {};
  }
  if (!rest_) rest_ = TRY(File::open(spill_dir, O_TMPFILE | O_RDWR));
  return rest_->write_at(std::exchange(spilled_, spilled_ + static_cast<int64_t>(piece.size())), piece);
}

Status Payload::each_piece(const std::function<Status(std::string_view)>& use) const {
  for (const std::string& piece : pieces_) TRY(use(piece));
  std::string buffer(rest_ ? piece_size : 0, '\0');
  for (int64_t offset = 0; offset < spilled_; offset += piece_size) {
    const Result<size_t> count = rest_->read_at(offset, buffer);
    if (!count) return spill_failed(count.error());
    TRY(use({buffer.data(), *count}));
  }
  return {};
}

}  // namespace rehome::s3
