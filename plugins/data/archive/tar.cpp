#include "plugins/data/archive/tar.h"

#include <archive.h>
#include <archive_entry.h>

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

// Only in its binary mode does libarchive leave names alone in every locale. It then begins each extended
// header with a keyword that GNU tar before 1.35 warns of, and has no need of. A comment takes its place.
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

}  // namespace

TarWriter::TarWriter() : archive_(nullptr, archive_write_free) {}
TarWriter::~TarWriter() = default;

Failure TarWriter::trouble() const {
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
  return opened ? Status() : trouble();
}

Status TarWriter::add(const Entry& entry, std::string_view content) {
  if (!archive_) TRY(begin());
  archive* writer = archive_.get();
  const size_t member = bytes_.size();
  if (archive_write_header(writer, header_for(entry, content.size()).get()) < ARCHIVE_WARN) return trouble();
  hide_charset(bytes_, member);
  if (!content.empty() && archive_write_data(writer, content.data(), content.size()) != std::ssize(content)) {
    return trouble();
  }
  return archive_write_finish_entry(writer) == ARCHIVE_OK ? Status() : trouble();
}

Result<std::string> TarWriter::finish() {
  if (!archive_) TRY(begin());
  if (archive_write_close(archive_.get()) != ARCHIVE_OK) return trouble();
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
    // A warning is about a name that the locale cannot spell.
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

}  // namespace rehome::archiving
