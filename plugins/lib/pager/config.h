#pragma once

#include <string>
#include <utility>
#include <vector>

#include "plugins/lib/pager/clock.h"
#include "rehome/plugin.hpp"

namespace rehome::pager {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// An entry's config, which the host has checked against the schema and whose secrets it has resolved.
// It is borrowed until the start returns.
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
  // A list of strings, or a single one.
  std::vector<std::string> texts(const char* key) const;
  // A map of strings.
  Pairs pairs(const char* key) const;
  // Throws unless it is longer than 0.
  Duration duration(const char* key, Duration otherwise) const;

 private:
  sdk::View view_;
};

// `username` and `password`.
struct Login {
  // Throws if the config has only one of them.
  static std::optional<Login> from(const Config& config);

  std::string username;
  std::string password;
};

}  // namespace rehome::pager
