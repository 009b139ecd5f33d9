#include "core/notify/outbox.h"

#include <unistd.h>

#include "sdk/internal/store/document.h"

namespace rehome {

Result<std::vector<Path>> OutboxFiles::list() const {
  std::vector<Path> files;
  for (const std::string& host : TRY(list_directory(folder_))) {
    const Result<std::vector<std::string>> names = list_directory(folder_ / host);
    // Listed, so that it is reported as unreadable and hides no other host's pages.
    if (!names) files.emplace_back(host);
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
      if (!name.starts_with('.')) files.push_back(Path(host) / name);
    }
  }
  return files;
}

Result<std::optional<Firing>> OutboxFiles::load(const Path& file) const {
  const Path path = path_of(file);
  if (!TRY(is_present(path))) return std::nullopt;
  Result<std::optional<Firing>> firing = load_document<Firing>(path);
  if (!firing && !failed_with(firing, Code::corrupt)) return unreadable(path.native(), firing.error().str());
  if (firing && *firing && (*firing)->file() != file)
    return unreadable(path.native(), "it is another host's, move's or rule's");
  return firing;
}

Status OutboxFiles::create(const Firing& firing) const {
  const Path path = path_of(firing.file());
  const Path draft = path.parent_path() / ".new";
  TRY(save_document(draft, firing));
  Status published = rename_durably(draft, path);
  if (!published) ::unlink(draft.c_str());
  return published;
}

Status OutboxFiles::update(const Firing& firing) const {
  return save_document(path_of(firing.file()), firing);
}

Status OutboxFiles::remove(const Path& file) const {
  TRY(remove_durably(path_of(file)));
  ::rmdir(path_of(file).parent_path().c_str());
  return {};
}

}  // namespace rehome
