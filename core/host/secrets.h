// The values that must never be shown.
#pragma once

#include <optional>
#include <set>
#include <shared_mutex>
#include <string>

#include "sdk/cpp/base/value.h"

namespace rehome {

// Any thread may use it. It forgets nothing, as a secret that was replaced may still be valid.
class Secrets {
 public:
  void add(const std::string& secret);

  std::string redact(std::string_view message) const;
  Value redact_value(const Value& value) const;
  // For a hook's ok result. Redacts the fields that are shown to people, such as `detail` and `warnings`, at
  // any depth. The others are data that rehome acts on or carries, and keep their bytes.
  void redact_prose(Value& result) const;
  // Also makes the reason one short line, and bounds the cause. Cutting first could leave half a secret.
  Error redact(Error error) const;

 private:
  // Returns nothing if no secret is in the prose of `value`.
  std::optional<Value> with_prose_redacted(const Value& value) const;

  mutable std::shared_mutex mutex_;
  std::set<std::string> spellings_;
};

}  // namespace rehome
