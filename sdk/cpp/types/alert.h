// Something for which an operator is to be paged.
#pragma once

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

REHOME_ENUM(PageLevel, warning, incident)

// A rule pages once for each move and occasion, however often it is raised.
struct Alert {
  std::string rule;  // Letters, digits and '-'.
  std::string subject;
  std::optional<PageLevel> level;  // Nothing: an incident.
  int64_t occasion = 0;
  std::string command;  // What the page tells the operator to run. Empty: the one for the move's status.
  bool ended = false;   // Instead of paging, this resolves the rule's incidents. So does the move's end.
  REHOME_FIELDS(rule, subject, level, occasion, command, ended)
};

struct InstanceAlert {
  HostName host;
  std::string move;  // Empty when there is none.
  Alert alert;
  REHOME_FIELDS(host, move, alert)
};

}  // namespace rehome
