// Writes and parses file segments, the pax tar archives in which a round's changes are stored.
// docs/formats-files.md defines the format. None of the classes is thread-safe.
//
// A segment's last member is its index, which lists the changes. It is identified by its position, so no file
// can be mistaken for it. The members before it hold the content, and let an ordinary tar extract the files.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/entry.h"
#include "plugins/lib/transfer/segments.h"

struct archive;

namespace rehome::archiving {

// Builds a pax tar archive in memory, with libarchive.
class TarWriter {
 public:
  TarWriter();
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  // Adds a member whose size is that of `content`. `entry` must not be a database.
  Status add(const Entry& entry, std::string_view content = {});
  size_t size() const { return bytes_.size(); }
  // Returns the archive, and leaves the writer ready for the next one.
  Result<std::string> finish();

 private:
  Status begin();
  Failure last_error() const;

  std::string bytes_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// Returns the content of each member that has any, in order. Fails with Code::corrupt if `tar` is malformed.
Result<std::vector<std::string>> contents_of_tar(std::string_view tar);

// Packs the changes of one round into segments, and calls `send` with each segment when it is full.
class SegmentPacker final : public ChangeSink {
 public:
  using Send = std::function<Status(std::string)>;
  SegmentPacker(std::string_view round, Send send);

  Status remove(const std::string& path) override;
  Status put(const Entry& entry) override;
  Status patch(const Entry& entry) override;
  Status write(int64_t offset, std::string_view bytes) override;
  Status punch(const Extent& hole) override;
  // Sends the last segment. A round without changes has no segments.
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
  std::set<std::string> members_;  // The paths of the current segment's members.
  Entry latest_;
  // Adjacent writes to the current file are collected here, and become one member.
  int64_t run_offset_ = 0;
  std::string run_;
};

// Passes the changes in one round's segments to a sink. A change that is malformed, out of order, outside the
// tree or beyond `max_bytes` of content in all fails with Code::corrupt, and does not reach the sink.
class SegmentUnpacker {
 public:
  SegmentUnpacker(ChangeSink& changes, int64_t max_bytes) : changes_(changes), room_(max_bytes) {}

  // Takes the round's decrypted segments in order. Returns the bytes of content in this one.
  Result<int64_t> unpack(std::string_view segment);

 private:
  Status take(FieldReader fields, std::span<const std::string>& contents);
  Status move_to(const std::string& path);
  Result<Extent> extent_in(FieldReader& fields) const;

  ChangeSink& changes_;
  int64_t room_;
  std::optional<std::string> latest_;
  int64_t latest_size_ = 0;  // 0 unless `latest_` is a file.
};

// Downloads the round's file segments from `store`, and passes their changes to `changes` in order. It
// reports progress for `host`, and stops if the call is cancelled.
Status receive_changes(Call& call, const Key& key, const std::string& store, const HostName& host,
                       const Round& round, ChangeSink& changes);

}  // namespace rehome::archiving
