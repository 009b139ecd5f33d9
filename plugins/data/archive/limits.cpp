#include "plugins/data/archive/limits.h"

#include "sdk/internal/box/instance_dir.h"

namespace rehome::archiving {
namespace {

constexpr size_t max_notes = 100;

std::string why_it_stays(const WalkEntry& found) {
  if (is_reserved(found.path)) return "its name is reserved for a volume's own use, so it stays behind";
  if (found.type == EntryType::excluded) return "it is excluded, and stays behind";
  return text("it is a {}, and stays behind", S_ISSOCK(found.status.st_mode) ? "socket" : "FIFO");
}

}  // namespace

Failure TreeLimits::refusal(std::string_view path, std::string_view fault) const {
  return failure(Code::invalid, "{} {}; remove it, or leave it out of a move with apps.NAME.exclude",
                 display_path(top_, path), fault);
}

Status TreeLimits::admit(const WalkEntry& found) {
  if (found.type == EntryType::device) return refusal(found.path, "is a device");
  if (found.type == EntryType::too_long) {
    return refusal(found.path,
                   text("is too long a path (over {} bytes or {} levels)", max_path_bytes, max_depth));
  }
  return found.path.empty() || found.stays_behind() ? Status() : admit_entries(found.path, 1);
}

Status TreeLimits::admit_entries(std::string_view path, int64_t more) {
  entries_ += more;
  if (entries_ <= max_entries_) return {};
  return failure(Code::invalid,
                 "{} takes the directory past {} entries; raise apps.NAME.max_entries, or leave some behind "
                 "with apps.NAME.exclude",
                 display_path(top_, path), max_entries_);
}

Status TreeLimits::admit(const Entry& entry) const {
  size_t bytes = 0;
  for (const auto& [name, value] : entry.xattrs) bytes += name.size() + value.size();
  for (const auto& [key, name] : entry.acl_names) bytes += key.size() + name.size();
  if (bytes <= max_xattr_bytes) return {};
  return refusal(entry.path, text("has more than {} of extended attributes", format_bytes(max_xattr_bytes)));
}

Status TreeLimits::admit(std::string_view path, int64_t more_bytes) {
  if (more_bytes > max_bytes_ - bytes_) {
    return failure(Code::invalid,
                   "{} takes the directory past {}; raise apps.NAME.max_bytes, or leave some behind with "
                   "apps.NAME.exclude",
                   display_path(top_, path), format_bytes(max_bytes_));
  }
  bytes_ += more_bytes;
  return {};
}

void add_note(std::vector<Note>& notes, std::string_view path, std::string reason) {
  if (notes.size() < max_notes) notes.push_back({path, std::move(reason)});
}

void note_left_behind(std::vector<Note>& notes, const WalkEntry& found) {
  if (found.type != EntryType::excluded || notes.size() < max_notes / 2)
    add_note(notes, found.path, why_it_stays(found));
}

}  // namespace rehome::archiving
