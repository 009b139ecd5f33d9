#include "plugins/data/replica/page_segment.h"

#include "plugins/lib/files/bytes.h"

namespace rehome::replica {
namespace {

constexpr std::string_view version_line = "rehome pages 1\n";
constexpr size_t length_width = 4;
constexpr size_t offset_width = 8;

Result<std::string_view> take(std::string_view& rest, size_t size) {
  if (size > rest.size()) return failure(Code::corrupt, "a page segment ends in the middle of a run");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

Result<std::string_view> take_counted(std::string_view& rest) {
  const size_t size = big_endian(TRY(take(rest, length_width)));
  return take(rest, size);
}

void append_counted(std::string& segment, std::string_view bytes) {
  append_big_endian(segment, bytes.size(), length_width);
  segment += bytes;
}

}  // namespace

Status RunPacker::add(const PageRun& run) {
  // The extra room lets whole chunks add up to the target size despite their headers.
  constexpr size_t capacity = segment_target + (size_t{64} << 10U);
  const size_t size = 2 * length_width + offset_width + run.path.size() + run.bytes.size();
  if (segment_.size() + size > capacity) TRY(flush());
  if (segment_.empty()) {
    segment_.reserve(capacity);
    segment_ += version_line;
  }
  append_counted(segment_, run.path);
  append_big_endian(segment_, static_cast<uint64_t>(run.offset), offset_width);
  append_counted(segment_, run.bytes);
  return segment_.size() < segment_target ? Status() : flush();
}

Result<std::vector<Segment>> RunPacker::finish() {
  TRY(flush());
  return sender_.finish();
}

Status RunPacker::flush() { return segment_.empty() ? Status() : sender_.send(std::exchange(segment_, {})); }

Status for_each_run(std::string_view segment, const std::function<Status(const PageRun&)>& use) {
  if (!segment.starts_with(version_line)) {
    return failure(Code::corrupt,
                   "a page segment has a format that this release does not know; upgrade this box");
  }
  segment.remove_prefix(version_line.size());
  while (!segment.empty()) {
    PageRun run;
    run.path = TRY(take_counted(segment));
    run.offset = static_cast<int64_t>(big_endian(TRY(take(segment, offset_width))));
    run.bytes = TRY(take_counted(segment));
    TRY(use(run));
  }
  return {};
}

}  // namespace rehome::replica
