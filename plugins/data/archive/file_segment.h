// Changes as segments, and back. docs/formats-files.md defines the format.
//
// A segment's last member is its index, which lists the changes. It is known by its position, so no file's
// name can be mistaken for it. The members before it hold content, and let stock tar show the files.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/entry.h"
#include "sdk/cpp/base/error.h"

struct archive;

namespace rehome::archiving {

class TarWriter {
 public:
  TarWriter();
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  // The member's size is that of `content`. A database cannot be a member.
  Status add(const Entry& entry, std::string_view content = {});
  size_t size() const { return bytes_.size(); }
  // Leaves the writer ready for the next archive.
  Result<std::string> finish();

 private:
  Status begin();
  Failure last_error() const;

  std::string bytes_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// The content of each member that has any, in order. Code::corrupt when it is no tar.
Result<std::vector<std::string>> contents_of_tar(std::string_view tar);

class SegmentPacker final : public ChangeSink {
 public:
  using Send = std::function<Status(std::string)>;
  SegmentPacker(std::string_view round, Send send);

  Status remove(const std::string& path) override;
  Status put(const Entry& entry) override;
  Status patch(const Entry& entry) override;
  Status write(int64_t offset, std::string_view bytes) override;
  Status punch(const Extent& hole) override;
  // Without changes there are no segments.
  Status finish();

 private:
  Status announce(std::string_view verb, const Entry& entry);
  bool is_member_without_content(const Entry& entry) const;
  Status add_member(const Entry& entry, std::string_view content);
  Status end_run();
  Status make_room(size_t bytes);
  Status end_segment();
  Entry own_member(std::string_view name) const;

  std::string own_folder_;
  Send send_;
  int64_t segments_ = 0;
  TarWriter tar_;
  std::string index_;
  std::set<std::string> members_;  // Of this segment.
  Entry latest_;
  // Adjoining writes to the latest file, which become one member.
  int64_t run_offset_ = 0;
  std::string run_;
};

// Gives the changes in the segments of one round. Whatever is malformed, out of order, outside the tree or
// beyond `max_bytes` of content fails with Code::corrupt, and does not reach `changes`.
class SegmentUnpacker {
 public:
  SegmentUnpacker(ChangeSink& changes, int64_t max_bytes) : changes_(changes), room_(max_bytes) {}

  // Says how many bytes of content it held.
  Result<int64_t> unpack(std::string_view segment);

 private:
  Status take(FieldReader fields, std::span<const std::string>& contents);
  Status move_to(const std::string& path);
  Result<Extent> extent_in(FieldReader& fields) const;

  ChangeSink& changes_;
  int64_t room_;
  std::optional<std::string> latest_;
  int64_t latest_size_ = 0;  // 0 unless it is a file.
};

}  // namespace rehome::archiving
