#include "sdk/internal/box/patterns.h"

#include <fnmatch.h>

#include <clocale>

namespace rehome {
namespace {

// Switches the calling thread to the C locale for as long as it exists.
class ScopedCLocale {
 public:
  ScopedCLocale() : plain_(::newlocale(LC_ALL_MASK, "C", nullptr)), before_(::uselocale(plain_)) {}
  ScopedCLocale(const ScopedCLocale&) = delete;
  ScopedCLocale& operator=(const ScopedCLocale&) = delete;
  ~ScopedCLocale() {
    ::uselocale(before_);
    if (plain_) ::freelocale(plain_);
  }

 private:
  locale_t plain_;
  locale_t before_;
};

bool any_matches(const std::vector<std::string>& globs, std::string_view subject) {
  if (globs.empty()) return false;
  const ScopedCLocale plain;
  const std::string terminated(subject);
  for (const std::string& glob : globs) {
    if (::fnmatch(glob.c_str(), terminated.c_str(), FNM_PATHNAME) == 0) return true;
  }
  return false;
}

}  // namespace

Patterns::Patterns(const std::vector<std::string>& globs) {
  for (std::string_view glob : globs) {
    auto& kind = glob.find('/') == std::string_view::npos ? for_names_ : for_paths_;
    if (glob.starts_with("./")) glob.remove_prefix(2);
    if (glob.starts_with('/')) glob.remove_prefix(1);
    if (glob.ends_with('/')) glob.remove_suffix(1);
    kind.emplace_back(glob);
  }
}

bool Patterns::matches(std::string_view path) const {
  return any_matches(for_names_, path.substr(path.rfind('/') + 1)) || any_matches(for_paths_, path);
}

bool Patterns::covers(std::string_view path) const {
  for (size_t end = path.size(); end != 0 && end != std::string_view::npos; end = path.rfind('/', end - 1)) {
    if (matches(path.substr(0, end))) return true;
  }
  return false;
}

}  // namespace rehome
