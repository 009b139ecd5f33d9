#include "core/tools/operations/choices.h"

#include "core/protocol/gates.h"
#include "core/protocol/records.h"
#include "core/protocol/transitions.h"

namespace rehome {
namespace {

MoveChoice choice_of(Verb verb, const Record& record) {
  return {std::string(name_of(verb)), "", mark_of(verb, record)};
}

std::string mark_for(std::string_view name, const Record& record, std::string_view effect) {
  return sha256(text("{}\n{}\n{}", name, operation_of(record), effect)).str();
}

// Declaring a box lost again is allowed but changes nothing, so it is not offered.
bool is_done_already(Resolution resolution, const Move& move) {
  const auto is_lost = [&](const BoxName& box) { return move.is_lost(box); };
  return (resolution == Resolution::target_lost && is_lost(move.target)) ||
         (resolution == Resolution::source_lost && std::ranges::all_of(move.boxes, is_lost));
}

}  // namespace

// An abort loses no data, so its mark leaves out the state, and stays valid as the move advances.
std::string mark_of(Verb verb, const Record& record) {
  return mark_for(name_of(verb), record, verb == Verb::abort ? "" : name_of(record.state()));
}

std::string mark_of(Resolution resolution, const ResolutionEvidence& facts) {
  const Refusable<ResolutionPreview> preview = preview_resolution(resolution, facts);
  return preview ? mark_for(name_of(resolution), facts.evidence.record, preview->effect) : "";
}

std::vector<MoveChoice> available_choices(const ResolutionEvidence& facts) {
  const Evidence& evidence = facts.evidence;
  const Move& move = evidence.move();
  std::vector<MoveChoice> choices;
  const std::optional<Verb> next = next_verb(evidence.record);
  if (next && !objection_to_verb(*next, evidence)) choices.push_back(choice_of(*next, evidence.record));
  if (can_abort(move)) choices.push_back(choice_of(Verb::abort, evidence.record));
  for (const std::string_view name : names_of<Resolution>()) {
    const Resolution resolution = enum_named<Resolution>(name).value();
    const Refusable<ResolutionPreview> preview = preview_resolution(resolution, facts);
    if (preview && !is_done_already(resolution, move))
      choices.push_back({std::string(name), preview->loss, mark_of(resolution, facts)});
  }
  return choices;
}

Refusable<std::vector<MoveChoice>> read_choices(Context& context, const Config& config,
                                                const HostName& host) {
  const Record record = TRY(read_instance(context, host));
  if (!record.move) return std::vector(record.staging ? 1 : 0, choice_of(Verb::abort, record));
  const Refusable<ResolutionEvidence> facts = gather_for_resolution(context, config, record);
  if (facts) return available_choices(*facts);
  // An abort depends only on the record, so offer it even though the other evidence cannot be read.
  if (can_abort(*record.move)) return std::vector{choice_of(Verb::abort, record)};
  return tl::unexpected(facts.error());
}

}  // namespace rehome
