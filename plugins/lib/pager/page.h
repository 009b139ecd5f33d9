#pragma once

#include <string>

#include "plugins/lib/pager/clock.h"
#include "rehome/plugin.hpp"

namespace rehome::pager {

// The arguments of the hook `page`. Every string has been through `clean`, and all but the body are one line.
struct Page {
  enum class Kind { warning, incident, resolved };

  static Page from(sdk::View args);

  bool is_firing() const { return kind != Kind::resolved; }
  // As the config's `levels` spells it. Only incidents are resolved.
  const char* level() const { return kind == Kind::warning ? "warning" : "incident"; }
  // The subject after [WARNING], [INCIDENT] or [RESOLVED], for a service that keeps no state of its own.
  std::string headline() const;
  // Names this page. It is the same on every attempt, and differs when the cause ends or comes back.
  std::string id() const;

  Kind kind = Kind::incident;
  std::string subject;
  std::string body;  // Its last line is a command to paste.
  std::string host;
  std::string move;  // Empty when there is none.
  std::string box;
  std::string rule;
  std::string key;  // The same for every page about one cause.
  Time time;        // When the cause began or, if it is resolved, ended.
};

}  // namespace rehome::pager
