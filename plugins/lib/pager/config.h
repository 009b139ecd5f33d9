// Reads a pager's config. Each pager's constructor uses it.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rehome/plugin.hpp"
#include "sdk/cpp/base/time.h"

namespace rehome::pager {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// The config of one entry under `plugins`. The host has checked it against the schema, and resolved its
// secrets. It is valid only until the pager's constructor returns.
class Config {
 public:
  explicit Config(sdk::View view) : view_(view) {}

  bool has(const char* key) const { return view_[key].kind() != REHOME_NULL; }
  bool flag(const char* key) const { return view_[key].as_bool(); }
  int64_t number(const char* key, int64_t otherwise) const {
    return has(key) ? view_[key].as_int() : otherwise;
  }
  std::string text(const char* key, std::string_view otherwise = "") const {
    return std::string(has(key) ? view_[key].as_string() : otherwise);
  }
  Config section(const char* key) const { return Config(view_[key]); }
  // Reads a list of strings, or a single string.
  std::vector<std::string> texts(const char* key) const;
  // Reads a map of strings.
  Pairs pairs(const char* key) const;
  // Throws a Problem unless the value is a duration above 0.
  Duration duration(const char* key, Duration otherwise) const;

 private:
  sdk::View view_;
};

// The keys `username` and `password`.
struct Login {
  // Returns nothing if the config has neither key, and throws a Problem if it has only one.
  static std::optional<Login> from(const Config& config);

  std::string username;
  std::string password;
};

// The key `ca_file`. The file is read for each attempt, so renewing it needs no restart.
class CaFile {
 public:
  // Throws a Problem if the key is set though TLS is off, or if the file cannot be used.
  CaFile(const Config& config, bool uses_tls);

  // Returns an empty path for the system's authorities. Throws a Problem unless the file is a regular file,
  // because opening a pipe could block for ever.
  const Path& checked_path() const;

 private:
  Path path_;
};

}  // namespace rehome::pager
