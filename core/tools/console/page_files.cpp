#include "core/tools/console/page_files.h"

#include <array>

namespace rehome::console {
namespace {

constexpr const char* policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

constexpr std::array<std::pair<const char*, const char*>, 4> content_types{{
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".svg", "image/svg+xml"},
}};

Result<Reply> reply_with(const Path& file, const char* content_type) {
  return Reply{.body = Value::string(TRY(read_file(file))),
               .headers = {{"Content-Security-Policy", policy},
                           {"Cross-Origin-Opener-Policy", "same-origin"},
                           {"Referrer-Policy", "same-origin"}},
               .content_type = content_type};
}

}  // namespace

Result<PageFiles> PageFiles::load(const Path& folder) {
  PageFiles page;
  for (const std::string& name : TRY(list_directory(folder))) {
    for (const auto& [extension, content_type] : content_types) {
      if (!name.ends_with(extension)) continue;
      page.by_path_[name == "index.html" ? "/" : "/page/" + name] =
          TRY(reply_with(folder / name, content_type));
    }
  }
  if (page.by_path_.contains("/")) return page;
  return failure(Code::not_found, "{} has no index.html; install rehome again", folder);
}

std::optional<Reply> PageFiles::reply_to(const RequestHead& head) const {
  const auto found = by_path_.find(head.path());
  return head.only_reads() && found != by_path_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace rehome::console
