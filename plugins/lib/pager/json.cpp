#include "plugins/lib/pager/json.h"

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

std::string json_string(std::string_view bytes) {
  std::string json = "\"";
  for (const char byte : clean(bytes)) {
    if (byte == '\n') {
      json += "\\n";
    } else if (byte == '\t') {
      json += "\\t";
    } else {
      if (byte == '"' || byte == '\\') json += '\\';
      json += byte;
    }
  }
  return json + '"';
}

}  // namespace

Json& Json::text(std::string_view key, std::string_view value) { return member(key, json_string(value)); }

Json& Json::member(std::string_view key, std::string_view json) {
  members_.append(members_.empty() ? "" : ",").append(json_string(key)).append(":").append(json);
  return *this;
}

}  // namespace rehome::pager
