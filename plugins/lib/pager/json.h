#pragma once

#include <string>
#include <string_view>

namespace rehome::pager {

// Writes a JSON object, which is valid whatever bytes it is given: strings pass through `clean`.
class Json {
 public:
  Json& text(std::string_view key, std::string_view value);
  Json& flag(std::string_view key, bool value) { return member(key, value ? "true" : "false"); }
  Json& object(std::string_view key, const Json& value) { return member(key, value.str()); }

  std::string str() const { return "{" + members_ + "}"; }

 private:
  Json& member(std::string_view key, std::string_view json);

  std::string members_;
};

}  // namespace rehome::pager
