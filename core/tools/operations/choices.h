// What an operator may do to a move right now, by the same gates that guard each verb.
#pragma once

#include "core/protocol/resolution.h"

namespace rehome {

struct MoveChoice {
  std::string name;  // Of a verb or a resolution.
  std::string loss;  // What has to be confirmed, if anything.
  // Stands for this choice in this very move, with that loss. It is taken only while it has the same mark.
  std::string mark;
  REHOME_FIELDS(name, loss, mark)
};

std::string mark_of(Verb verb, const Record& record);
// Empty where the resolution would be refused.
std::string mark_of(Resolution resolution, const ResolutionEvidence& facts);

// A pure function. The record must have a move.
std::vector<MoveChoice> available_choices(const ResolutionEvidence& facts);

Refusable<std::vector<MoveChoice>> read_choices(Context& context, const Config& config, const HostName& host);

}  // namespace rehome
