#include "plugins/data/registry/directories.h"

namespace rehome::registry {
namespace {

// A directory that is spelled with `.`, `..` or a needless slash does not sort beside those that it overlaps.
constexpr const char* is_oddly_spelled =
    "(dir || '/' GLOB '*//*' OR dir || '/' GLOB '*/./*' OR dir || '/' GLOB '*/../*')";

std::string with_last_slash(const Path& dir) { return (dir / "").lexically_normal(); }

}  // namespace

Status expect_no_overlap(const Connection& db, const HostName& host, const Path& dir) {
  // An older rehome keeps the indexes up to date without knowing them. So they need no new format.
  TRY(db.run_script(
      text("CREATE INDEX IF NOT EXISTS instances_by_dir ON instances (dir);"
           "CREATE INDEX IF NOT EXISTS instances_with_odd_dir ON instances (host, dir) WHERE {}",
           is_oddly_spelled)
          .c_str()));
  const std::string own = with_last_slash(dir);
  const auto expect_apart = [&](const Columns& columns) -> Status {
    const std::string other = with_last_slash(columns.bytes(1));
    if (columns.bytes(0) == host.str() || (!own.starts_with(other) && !other.starts_with(own))) return {};
    return failure(Code::conflict,
                   "{} cannot have the directory {}, because {} has {}; put {{host}} in the app's dir", host,
                   dir, columns.bytes(0), columns.bytes(1));
  };
  for (size_t slash = own.find('/', 1); slash != std::string::npos; slash = own.find('/', slash + 1)) {
    TRY(db.each("SELECT host, dir FROM instances WHERE dir = ?", {std::string_view(own).substr(0, slash)},
                expect_apart));
  }
  // The character 0 follows the slash.
  const std::string end = own.substr(0, own.size() - 1) + "0";
  TRY(db.each("SELECT host, dir FROM instances WHERE dir >= ? AND dir < ?", {own, end}, expect_apart));
  const std::string odd =
      text("SELECT host, dir FROM instances INDEXED BY instances_with_odd_dir WHERE {}", is_oddly_spelled);
  return db.each(odd.c_str(), {}, expect_apart);
}

}  // namespace rehome::registry
