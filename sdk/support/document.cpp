#include "sdk/support/document.h"

#include "sdk/support/digest.h"

namespace rehome {

std::string wrap_document(const Value& fields, int64_t format) {
  Value document;
  document.add("format", Value::integer(format));
  for (size_t i = 0; i < fields.keys().size(); ++i) document.add(fields.keys()[i], fields.items()[i]);
  document.add("nonce", Value::string(random_hex(8)));
  return to_json(document) + "\n";
}

Result<Value> unwrap_document(std::string_view bytes, int64_t newest_format) {
  Value document = TRY(parse_json(bytes));
  const int64_t format = document["format"].as_int();
  if (format < 1) return failure(Code::corrupt, "it has no format version");
  if (format > newest_format) {
    return failure(Code::corrupt, "it has format {}, and this rehome reads up to {}; upgrade rehome", format,
                   newest_format);
  }
  return document;
}

Failure unreadable(std::string_view name, std::string_view why) {
  return failure(Code::corrupt, "{} is unreadable ({})", name, why);
}

}  // namespace rehome
