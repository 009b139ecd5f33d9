#include "plugins/lib/pager/config.h"

#include "plugins/lib/pager/attempt.h"

namespace rehome::pager {

std::vector<std::string> Config::texts(const char* key) const {
  const sdk::View list = view_[key];
  if (list.kind() == REHOME_STRING) return {text(key)};
  std::vector<std::string> all;
  for (size_t i = 0; i < list.count(); ++i) all.emplace_back(list.at(i).as_string());
  return all;
}

Pairs Config::pairs(const char* key) const {
  const sdk::View map = view_[key];
  Pairs all;
  for (size_t i = 0; i < map.count(); ++i) all.emplace_back(map.key_at(i), map.at(i).as_string());
  return all;
}

Duration Config::duration(const char* key, Duration otherwise) const {
  if (!has(key)) return otherwise;
  const Result<Duration> parsed = parse_duration(text(key));
  if (parsed && *parsed > 0ms) return *parsed;
  throw invalid("`" + std::string(key) + "` must be a duration above 0, such as 500ms, 10s, 5m or 2h");
}

std::optional<Login> Login::from(const Config& config) {
  if (config.has("username") != config.has("password"))
    throw invalid("`username` and `password` go together; give both or neither");
  if (!config.has("username")) return std::nullopt;
  return Login{config.text("username"), config.text("password")};
}

CaFile::CaFile(const Config& config, bool uses_tls) : path_(config.text("ca_file")) {
  if (!config.has("ca_file")) return;
  if (!uses_tls) throw invalid("`ca_file` is given but TLS is off; turn it on, or remove the key");
  if (!path_.is_absolute()) throw invalid("`ca_file` must be an absolute path");
  if (const auto trust = http::Trust::load(checked_path()); !trust) throw unreadable_ca_file(trust.error());
}

const Path& CaFile::checked_path() const {
  if (std::error_code ignored; !path_.empty() && !std::filesystem::is_regular_file(path_, ignored))
    throw invalid("`ca_file` is not there, or is not a regular file");
  return path_;
}

}  // namespace rehome::pager
