#include "plugins/data/archive/file_segment.h"

#include <archive.h>
#include <archive_entry.h>

#include "plugins/data/archive/paths.h"
#include "plugins/lib/transfer/progress.h"

namespace rehome::archiving {
namespace {

using Header = std::unique_ptr<archive_entry, void (*)(archive_entry*)>;

Failure with_cause(Failure failed, archive* source) {
  const char* cause = source ? archive_error_string(source) : nullptr;
  return caused_by(std::move(failed), cause ? cause : "");
}

Header header_for(const Entry& entry, size_t size) {
  Header owned(archive_entry_new(), archive_entry_free);
  archive_entry* header = owned.get();
  if (!header) throw std::bad_alloc();
  archive_entry_copy_pathname(header, entry.path.c_str());
  archive_entry_set_filetype(header, entry.kind == Kind::directory ? AE_IFDIR : AE_IFREG);
  if (entry.kind == Kind::link) archive_entry_copy_hardlink(header, entry.target.c_str());
  if (entry.kind == Kind::symlink) {
    archive_entry_set_filetype(header, AE_IFLNK);
    archive_entry_copy_symlink(header, entry.target.c_str());
  }
  archive_entry_set_size(header, static_cast<int64_t>(size));
  archive_entry_set_perm(header, static_cast<mode_t>(entry.mode));
  archive_entry_set_uid(header, entry.user.id);
  archive_entry_copy_uname(header, entry.user.name.c_str());
  archive_entry_set_gid(header, entry.group.id);
  archive_entry_copy_gname(header, entry.group.name.c_str());
  archive_entry_set_mtime(header, entry.mtime.seconds, entry.mtime.nanoseconds);
  for (const auto& [name, value] : entry.xattrs) {
    archive_entry_xattr_add_entry(header, name.c_str(), value.data(), value.size());
  }
  return owned;
}

// libarchive leaves names unchanged in every locale only in its binary mode. It then begins each extended
// header with a keyword that GNU tar before 1.35 warns about and does not need. This replaces the keyword
// with a comment of the same length.
void hide_charset(std::string& tar, size_t member) {
  constexpr std::string_view keyword = "21 hdrcharset=BINARY\n";
  constexpr std::string_view comment = "21 comment=raw names\n";
  static_assert(keyword.size() == comment.size());
  const size_t records = member + 512;
  if (records < tar.size() && tar.compare(records, keyword.size(), keyword) == 0) {
    tar.replace(records, keyword.size(), comment);
  }
}

la_ssize_t append_to(archive* /*writer*/, void* bytes, const void* more, size_t count) {
  static_cast<std::string*>(bytes)->append(static_cast<const char*>(more), count);
  return static_cast<la_ssize_t>(count);
}

constexpr std::string_view index_heading = "rehome-files 1\n";
constexpr size_t max_run = segment_target;
// The room between this and the segment limit takes one entry's tar header and index line, including xattrs.
constexpr size_t max_fill = segment_target + segment_target / 2;
static_assert(max_fill + (size_t{2} << 20U) <= segment_limit);
// The mtime of rehome's own members. tar warns about a time that is 0 or in the future.
constexpr FileTime own_mtime{.seconds = 946'684'800};

Failure malformed(std::string_view fault) { return failure(Code::corrupt, "a segment of files {}", fault); }

}  // namespace

TarWriter::TarWriter() : archive_(nullptr, archive_write_free) {}
TarWriter::~TarWriter() = default;

Failure TarWriter::last_error() const {
  return with_cause(waiting(Code::other, "a segment of files could not be made"), archive_.get());
}

Status TarWriter::begin() {
  archive_.reset(archive_write_new());
  archive* writer = archive_.get();
  const bool opened =
      writer != nullptr && archive_write_set_format_pax(writer) == ARCHIVE_OK &&
      archive_write_set_options(writer, "hdrcharset=BINARY,xattrheader=SCHILY") == ARCHIVE_OK &&
      archive_write_set_bytes_per_block(writer, 0) == ARCHIVE_OK &&
      archive_write_open(writer, &bytes_, nullptr, append_to, nullptr) == ARCHIVE_OK;
  return opened ? Status() : last_error();
}

Status TarWriter::add(const Entry& entry, std::string_view content) {
  if (!archive_) TRY(begin());
  archive* writer = archive_.get();
  const size_t member = bytes_.size();
  if (archive_write_header(writer, header_for(entry, content.size()).get()) < ARCHIVE_WARN)
    return last_error();
  hide_charset(bytes_, member);
  if (!content.empty() && archive_write_data(writer, content.data(), content.size()) != std::ssize(content)) {
    return last_error();
  }
  return archive_write_finish_entry(writer) == ARCHIVE_OK ? Status() : last_error();
}

Result<std::string> TarWriter::finish() {
  if (!archive_) TRY(begin());
  if (archive_write_close(archive_.get()) != ARCHIVE_OK) return last_error();
  archive_.reset();
  return std::exchange(bytes_, {});
}

Result<std::vector<std::string>> contents_of_tar(std::string_view tar) {
  const std::unique_ptr<archive, int (*)(archive*)> owned(archive_read_new(), archive_read_free);
  archive* reader = owned.get();
  if (!reader) throw std::bad_alloc();
  const auto damaged = [&] {
    return with_cause(failure(Code::corrupt, "a segment of files is not a whole tar archive"), reader);
  };
  archive_read_support_format_tar(reader);
  if (archive_read_open_memory(reader, tar.data(), tar.size()) != ARCHIVE_OK) return damaged();
  std::vector<std::string> contents;
  // A sparse member could otherwise claim any size.
  int64_t room = std::ssize(tar);
  archive_entry* header = nullptr;
  for (int read = 0; (read = archive_read_next_header(reader, &header)) != ARCHIVE_EOF;) {
    // libarchive warns about a name that the locale cannot represent.
    if (read != ARCHIVE_OK && read != ARCHIVE_WARN) return damaged();
    const int64_t size = archive_entry_size(header);
    if (size == 0) continue;
    if (size < 0 || size > room) return damaged();
    room -= size;
    std::string& content = contents.emplace_back(static_cast<size_t>(size), '\0');
    if (archive_read_data(reader, content.data(), content.size()) != size) return damaged();
  }
  return contents;
}

SegmentPacker::SegmentPacker(std::string_view round, Send send)
    : own_folder_(text(".rehome-{}", round)), send_(std::move(send)) {}

Status SegmentPacker::remove(const std::string& path) {
  TRY(end_run());
  TRY(make_room(0));
  index_ += FieldWriter().text("remove").text(path).str();
  return {};
}

Status SegmentPacker::put(const Entry& entry) { return announce("put", entry); }
Status SegmentPacker::patch(const Entry& entry) { return announce("patch", entry); }

Status SegmentPacker::announce(std::string_view verb, const Entry& entry) {
  TRY(end_run());
  TRY(make_room(0));
  FieldWriter line;
  write_entry(line.text(verb), entry);
  index_ += line.str();
  latest_ = entry;
  return is_member_without_content(entry) ? add_member(entry, {}) : Status();
}

// Returns true if the entry becomes a tar member without waiting for content. Each segment must be
// extractable on its own, and must not change the directory that it is extracted into.
bool SegmentPacker::is_member_without_content(const Entry& entry) const {
  if (entry.kind == Kind::link) return members_.contains(entry.target);
  if (entry.kind == Kind::file) return entry.size == 0;
  return entry.kind != Kind::database && !entry.path.empty();
}

Status SegmentPacker::add_member(const Entry& entry, std::string_view content) {
  members_.insert(entry.path);
  return tar_.add(entry, content);
}

Status SegmentPacker::write(int64_t offset, std::string_view bytes) {
  if (offset != run_offset_ + std::ssize(run_) || run_.size() + bytes.size() > max_run) TRY(end_run());
  if (run_.empty()) run_offset_ = offset;
  run_ += bytes;
  return {};
}

Status SegmentPacker::punch(const Extent& hole) {
  TRY(make_room(0));
  index_ += FieldWriter().text("hole").text(latest_.path).number(hole.offset).number(hole.length).str();
  return {};
}

Status SegmentPacker::end_run() {
  if (run_.empty()) return {};
  TRY(make_room(run_.size()));
  const bool is_whole = std::ssize(run_) == latest_.size;
  const Entry member = is_whole ? latest_ : own_member(text("range-{}", members_.size()));
  FieldWriter line;
  line.text("data").text(latest_.path).number(run_offset_).number(std::ssize(run_)).text(member.path);
  index_ += line.str();
  TRY(add_member(member, run_));
  run_.clear();
  return {};
}

Status SegmentPacker::make_room(size_t bytes) {
  const size_t filled = tar_.size() + index_.size();
  return filled >= segment_target || filled + bytes > max_fill ? end_segment() : Status();
}

Status SegmentPacker::end_segment() {
  if (index_.empty()) return {};
  TRY(tar_.add(own_member("index"), std::string(index_heading) + index_));
  index_.clear();
  members_.clear();
  ++segments_;
  return send_(TRY(tar_.finish()));
}

Entry SegmentPacker::own_member(std::string_view name) const {
  return {
      .path = text("{}/{:06}.{}", own_folder_, segments_, name), .mode = private_file, .mtime = own_mtime};
}

Status SegmentPacker::finish() {
  TRY(end_run());
  return end_segment();
}

Result<int64_t> SegmentUnpacker::unpack(std::string_view segment) {
  const std::vector<std::string> members = TRY(contents_of_tar(segment));
  if (members.empty() || !members.back().starts_with(index_heading) || !members.back().ends_with('\n')) {
    return malformed("has no index that this version of rehome can read");
  }
  std::span<const std::string> contents(members.data(), members.size() - 1);
  const int64_t room_before = room_;
  for (std::string_view index = std::string_view(members.back()).substr(index_heading.size());
       !index.empty();) {
    const size_t feed = index.find('\n');
    TRY(take(FieldReader(index.substr(0, feed)), contents));
    index.remove_prefix(feed + 1);
  }
  if (!contents.empty()) return malformed("has a member that its index lacks");
  return room_before - room_;
}

Status SegmentUnpacker::take(FieldReader fields, std::span<const std::string>& contents) {
  const std::string verb = fields.text();
  if (verb == "remove") {
    const std::string path = fields.text();
    if (!fields.is_valid() || path.empty() || !is_safe_path(path))
      return malformed("removes what is not in the tree");
    TRY(move_to(path));
    return changes_.remove(path);
  }
  if (verb == "put" || verb == "patch") {
    const std::optional<Entry> entry = read_entry(fields);
    if (!entry || (verb == "patch" && entry->kind != Kind::file)) {
      return malformed("has an entry that is malformed, or not in the tree");
    }
    TRY(move_to(entry->path));
    if (entry->kind == Kind::file) latest_size_ = entry->size;
    return verb == "put" ? changes_.put(*entry) : changes_.patch(*entry);
  }
  if (verb != "hole" && verb != "data")
    return malformed("has a line that this version of rehome cannot read");
  const Extent extent = TRY(extent_in(fields));
  if (verb == "hole") {
    return fields.is_valid() && extent.length <= block_size ? changes_.punch(extent)
                                                            : malformed("has a bad hole");
  }
  fields.text();  // Skip the member's name, which is only for people who extract by hand.
  if (!fields.is_valid() || contents.empty() || std::ssize(contents.front()) != extent.length) {
    return malformed("lacks a member that its index lists");
  }
  if (extent.length > room_) return malformed("holds more bytes than its round declares");
  room_ -= extent.length;
  return changes_.write(extent.offset, std::exchange(contents, contents.subspan(1)).front());
}

Status SegmentUnpacker::move_to(const std::string& path) {
  if (latest_ && !comes_before(*latest_, path)) return malformed("has its paths out of order");
  latest_ = path;
  latest_size_ = 0;
  return {};
}

Result<Extent> SegmentUnpacker::extent_in(FieldReader& fields) const {
  const std::string path = fields.text();
  Extent extent;
  extent.offset = fields.number(0, latest_size_);
  extent.length = fields.number(1, latest_size_ - extent.offset);
  if (path != latest_ || extent.length == 0) return malformed("has a range that is outside its file");
  return extent;
}

Status receive_changes(Call& call, const Key& key, const std::string& store, const HostName& host,
                       const Round& round, ChangeSink& changes) {
  SegmentUnpacker unpacker(changes, round.bytes);
  ProgressMeter progress(call, host);
  return receive_segments(call, key, store, round.file_segments, [&](std::string_view segment) -> Status {
    progress.advance(TRY(unpacker.unpack(segment)));
    return call.check_not_cancelled();
  });
}

}  // namespace rehome::archiving
