#include "sdk/internal/store/document.h"

#include "sdk/cpp/base/digest.h"

namespace rehome {

std::string wrap_document(const Value& fields, int64_t format) {
  // Splice the two extra keys into the JSON text, which avoids copying the fields.
  std::string json = fields.keys().empty() ? "{" : to_json(fields);
  json.replace(0, 1, text("{{\"format\":{},", format));
  if (json.ends_with('}')) json.back() = ',';
  return json += text("\"nonce\":\"{}\"}}\n", random_hex(8));
}

Result<Value> unwrap_document(std::string_view bytes, int64_t newest_format) {
  Value document = TRY(parse_json(bytes));
  const int64_t format = document["format"].as_int();
  if (format < 1) return failure(Code::corrupt, "it has no format version");
  if (format > newest_format) {
    return failure(Code::corrupt, "it has format {}, and this rehome reads up to {}; {}", format,
                   newest_format, newer_format_advice);
  }
  return document;
}

Failure unreadable(std::string_view name, std::string_view why) {
  return failure(Code::corrupt, "{} is unreadable ({})", name, why);
}

}  // namespace rehome
