// Alerts: requests to page an operator. Roles and the agent raise them, and the page outbox in core/notify
// turns them into pages. docs/paging.md lists the rules.
#pragma once

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// An incident stays open until it is resolved. A warning is sent once, and is never resolved.
REHOME_ENUM(PageLevel, warning, incident)

// An alert pages once for each combination of move, rule and occasion, however often it is raised.
struct Alert {
  std::string rule;                // The kind of problem, such as "stuck". Letters, digits and '-'.
  std::string subject;             // The page's text, as a fixed sentence with names.
  std::optional<PageLevel> level;  // Unset means incident.
  int64_t occasion = 0;            // A new number makes the same rule page again, as after `move resolve`.
  // The command that the page tells the operator to run. Empty means the one that shows the move's status.
  std::string command;
  // If true, the alert resolves the rule's open incidents instead of paging. The end of the move also
  // resolves them.
  bool ended = false;
  REHOME_FIELDS(rule, subject, level, occasion, command, ended)
};

// An alert together with the instance and the move that it is about.
struct InstanceAlert {
  HostName host;
  std::string move;  // The move's id, or empty if there is no move.
  Alert alert;
  REHOME_FIELDS(host, move, alert)
};

}  // namespace rehome
