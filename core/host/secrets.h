// Removes secrets from text before it is logged, stored or shown. Wiring registers each secret that it reads
// from the config, and passes every hook's error and result through here.
#pragma once

#include <optional>
#include <set>
#include <shared_mutex>
#include <string>

#include "sdk/cpp/base/value.h"

namespace rehome {

// A set of secrets. It never forgets one, because a secret that was replaced may still be valid. Thread-safe.
class Secrets {
 public:
  // Registers a secret, with its common encodings: hex, base64, percent-encoding and JSON escapes.
  void add(const std::string& secret);

  // Returns `message` with each secret replaced by "[redacted]". A secret of fewer than six bytes is replaced
  // only where it is not part of a longer word.
  std::string redact(std::string_view message) const;
  // Redacts every string and every key in `value`.
  Value redact_value(const Value& value) const;
  // Redacts the fields of a hook's successful result that are shown to people, such as `detail` and
  // `warnings`, at any depth. Other fields are data that rehome acts on or carries, and keep their bytes.
  void redact_prose(Value& result) const;
  // Redacts an error, then makes its reason one short line and shortens its cause. Shortening first could
  // leave half a secret.
  Error redact(Error error) const;

 private:
  // Returns nothing if redact_prose would leave `value` unchanged.
  std::optional<Value> with_prose_redacted(const Value& value) const;

  mutable std::shared_mutex mutex_;  // Guards spellings_.
  std::set<std::string> spellings_;
};

}  // namespace rehome
