// The values that must never be shown.
#pragma once

#include <set>
#include <shared_mutex>
#include <string>

#include "sdk/support/value.h"

namespace rehome {

// Any thread may use it. It forgets nothing, as a secret that was replaced may still be valid.
class Secrets {
 public:
  void add(const std::string& secret);

  std::string redact(std::string_view message) const;
  Value redact_value(const Value& value) const;
  // Also makes the reason one short line, and bounds the cause. Cutting first could leave half a secret.
  Error redact(Error error) const;

 private:
  mutable std::shared_mutex mutex_;
  std::set<std::string> spellings_;
};

}  // namespace rehome
