#include "core/host/secrets.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <mutex>

#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/crypto/encodings.h"

namespace rehome {
namespace {

// Shorter strings, such as a lone brace, occur everywhere by chance.
constexpr size_t shortest_distinctive = 6;

// The fields of hooks' answers that hold sentences, or lists of them, and the name that a runtime gives a
// build.
constexpr std::array<std::string_view, 15> prose_fields{
    "reason",       "detail",  "subject",   "command",    "warnings", "notes",
    "problems",     "build",   "unguarded", "blind_spot", "evidence", "broken_conditions",
    "cannot_start", "warning", "upgrade"};
// The keys of this map are an app's own names, so one may equal a prose field.
constexpr std::string_view variables_field = "variables";

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

std::string percent_encoded(std::string_view bytes) {
  std::string encoded;
  for (const char c : bytes) {
    const bool is_plain = is_word_character(c) || std::string_view("-._~").find(c) != std::string_view::npos;
    encoded += is_plain ? std::string(1, c) : text("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

// Within longer base64, as in a Basic login, a secret can begin at any of three offsets. For each, this gives
// the characters that depend on the secret alone.
std::vector<std::string> base64_spellings(const std::string& secret) {
  std::vector<std::string> spellings{to_base64(secret)};
  for (size_t offset = 0; offset < 3; ++offset) {
    const size_t first = (offset * 8 + 5) / 6;
    const size_t end = (offset + secret.size()) * 8 / 6;
    spellings.push_back(to_base64(std::string(offset, '\0') + secret).substr(first, end - first));
  }
  return spellings;
}

// Redacting a very short secret inside other words would let a reader guess it from those words.
bool is_chance_match(std::string_view message, size_t at, size_t size) {
  return size < shortest_distinctive &&
         ((at > 0 && is_word_character(message[at - 1])) ||
          (at + size < message.size() && is_word_character(message[at + size])));
}

bool is_text_or_texts(const Value& value) {
  const Value& first =
      value.kind() == Value::Kind::list && !value.items().empty() ? value.items().front() : value;
  return first.kind() == Value::Kind::string;
}

}  // namespace

void Secrets::add(const std::string& secret) {
  const std::unique_lock lock(mutex_);
  if (secret.size() >= shortest_distinctive) {
    spellings_.insert({to_hex(secret), percent_encoded(secret)});
    for (std::string& spelling : base64_spellings(secret)) spellings_.insert(std::move(spelling));
  }
  spellings_.insert({secret, escape_controls(secret)});
  const std::string json = to_json(Value::string(secret));
  spellings_.insert(json.substr(1, json.size() - 2));
  // Output is logged one line at a time, so each line of a secret must be recognised by itself.
  for (const std::string_view line : split(secret, '\n')) {
    if (trim(line).size() >= shortest_distinctive || trim(line) == trim(secret))
      spellings_.emplace(trim(line));
  }
  spellings_.erase("");
}

std::string Secrets::redact(std::string_view message) const {
  const std::shared_lock lock(mutex_);
  if (spellings_.empty()) return std::string(message);
  // All are found before any is replaced, since they may overlap.
  std::vector<bool> hidden(message.size());
  for (const std::string& secret : spellings_) {
    for (size_t at = message.find(secret); at != std::string::npos; at = message.find(secret, at + 1)) {
      if (!is_chance_match(message, at, secret.size()))
        std::fill_n(hidden.begin() + static_cast<ptrdiff_t>(at), secret.size(), true);
    }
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

void Secrets::redact_prose(Value& result) const {
  if (const std::shared_lock lock(mutex_); spellings_.empty()) return;
  if (std::optional<Value> redacted = with_prose_redacted(result)) result = std::move(*redacted);
}

std::optional<Value> Secrets::with_prose_redacted(const Value& value) const {
  const bool is_map = value.kind() == Value::Kind::map;
  std::map<size_t, Value> changed;
  for (size_t i = 0; i < value.items().size(); ++i) {
    const Value& item = value.items()[i];
    const std::string_view key = is_map ? std::string_view(value.keys()[i]) : "";
    if (is_text_or_texts(item)) {
      if (std::ranges::count(prose_fields, key) == 0) continue;
      if (Value redacted = redact_value(item); redacted != item) changed[i] = std::move(redacted);
    } else if (key != variables_field) {
      if (std::optional<Value> redacted = with_prose_redacted(item)) changed[i] = std::move(*redacted);
    }
  }
  if (changed.empty()) return std::nullopt;
  Value shown;
  for (size_t i = 0; i < value.items().size(); ++i) {
    const Value& item = changed.contains(i) ? changed[i] : value.items()[i];
    if (is_map) {
      shown.add(value.keys()[i], item);
    } else {
      shown.append(item);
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
