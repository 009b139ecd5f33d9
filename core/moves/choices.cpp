#include "core/moves/choices.h"

#include "core/moves/gates.h"
#include "core/moves/records.h"
#include "core/moves/transitions.h"

namespace rehome {
namespace {

MoveChoice choice_of(Verb verb) { return {std::string(name_of(verb))}; }

// To declare a box lost once more is allowed, and changes nothing.
bool is_done_already(Resolution resolution, const Move& move) {
  const auto is_lost = [&](const BoxName& box) { return move.is_lost(box); };
  return (resolution == Resolution::target_lost && is_lost(move.target)) ||
         (resolution == Resolution::source_lost && std::ranges::all_of(move.boxes, is_lost));
}

}  // namespace

std::vector<MoveChoice> choices_in(const Remains& remains) {
  const Evidence& evidence = remains.evidence;
  const Move& move = evidence.move();
  std::vector<MoveChoice> choices;
  const std::optional<Verb> next = next_verb(evidence.record);
  if (next && !first_objection(*next, evidence)) choices.push_back(choice_of(*next));
  if (can_abort(move)) choices.push_back(choice_of(Verb::abort));
  for (const std::string_view name : names_of<Resolution>()) {
    const Resolution resolution = enum_named<Resolution>(name).value();
    const Refusable<std::string> loss = loss_by(resolution, remains);
    if (loss && !is_done_already(resolution, move)) choices.push_back({std::string(name), *loss});
  }
  return choices;
}

Refusable<std::vector<MoveChoice>> read_choices(Context& context, const Config& config,
                                                const HostName& host) {
  const Record record = TRY(read_instance(context, host));
  if (!record.move) return std::vector(record.staging ? 1 : 0, choice_of(Verb::abort));
  const Refusable<Remains> remains = gather_remains(context, config, record);
  if (remains) return choices_in(*remains);
  // An abort rests on nothing but the record.
  if (can_abort(*record.move)) return std::vector{choice_of(Verb::abort)};
  return tl::unexpected(remains.error());
}

}  // namespace rehome
