#include "core/wiring/secrets.h"

#include <algorithm>
#include <mutex>

#include "sdk/support/encoding.h"

namespace rehome {

void Secrets::add(const std::string& secret) {
  // Shorter lines, such as a lone brace, give nothing away and occur everywhere.
  constexpr size_t shortest_line = 6;
  const std::unique_lock lock(mutex_);
  spellings_.insert({secret, escape_controls(secret)});
  const std::string json = to_json(Value::string(secret));
  spellings_.insert(json.substr(1, json.size() - 2));
  // Output is logged a line at a time.
  for (const std::string_view line : split(secret, '\n')) {
    if (trim(line).size() >= shortest_line || trim(line) == trim(secret)) spellings_.emplace(trim(line));
  }
  spellings_.erase("");
}

std::string Secrets::redact(std::string_view message) const {
  const std::shared_lock lock(mutex_);
  if (spellings_.empty()) return std::string(message);
  // All are found before any is replaced, since they may overlap.
  std::vector<bool> hidden(message.size());
  for (const std::string& secret : spellings_) {
    for (size_t at = message.find(secret); at != std::string::npos; at = message.find(secret, at + 1))
      std::fill_n(hidden.begin() + static_cast<ptrdiff_t>(at), secret.size(), true);
  }
  std::string shown;
  for (size_t i = 0; i < message.size(); ++i) {
    if (!hidden[i]) {
      shown += message[i];
    } else if (i == 0 || !hidden[i - 1]) {
      shown += "[redacted]";
    }
  }
  return shown;
}

Value Secrets::redact_value(const Value& value) const {
  if (value.kind() == Value::Kind::string) return Value::string(redact(value.as_string()));
  if (value.items().empty()) return value;
  Value shown;
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (value.kind() == Value::Kind::list) {
      shown.append(redact_value(value.items()[i]));
    } else {
      shown.add(redact(value.keys()[i]), redact_value(value.items()[i]));
    }
  }
  return shown;
}

Error Secrets::redact(Error error) const {
  constexpr size_t longest_reason = 1000;
  constexpr size_t longest_cause = 2000;
  error.reason = escape_controls(redact(error.reason).substr(0, longest_reason));
  error.cause = redact(error.cause).substr(0, longest_cause);
  return error;
}

}  // namespace rehome
