// Fuzz targets for the record and the seal, and for the functions that decide from them.
#include "core/protocol/gates.h"
#include "core/protocol/records.h"
#include "core/protocol/resolution.h"
#include "core/protocol/status.h"
#include "sdk/cpp/types/seal.h"
#include "sdk/internal/store/document.h"
#include "sdk/internal/store/seals.h"
#include "tests/fuzz/targets.h"

namespace rehome::fuzzing {
namespace {

template <class Name>
Name named(const char* written) {
  return Name::parse(written).value();
}

Record moving_record(Mode mode, State state) {
  const auto source = named<BoxName>("a");
  const auto region = named<Region>("home");
  Record record{named<HostName>("acme.example.com"),
                "default",
                named<AppName>("shop"),
                named<Incarnation>("in_1"),
                region,
                source,
                1};
  record.move = {
      named<MoveId>("mv_1"),   mode, State::none, region, region, source, named<BoxName>("b"), {source},
      {named<LaneId>("ln_1")}, 1};
  record.move->sealer = source;
  record.move->seal = sha256("seal");
  return enter_state(state, record, Step::start, "somebody", {});
}

template <class Document>
void require_round_trip(const Document& read) {
  const Result<Document> again = from_document<Document>(to_document(read), "again");
  require(again && encode(*again) == encode(read), "what was read can be written and read again");
}

// Adds a successful report from every box, so that each gate is evaluated up to its last condition.
Evidence with_reports(const Record& record) {
  Evidence evidence{record};
  Findings findings{.held = true, .fenced = true, .stopped = true, .tombstone = record.move->id};
  findings.phase = static_cast<Phase>(static_cast<size_t>(record.revision) % names_of<Phase>().size());
  findings.staged = 1;
  findings.ready = true;
  for (const ItemInfo* item : landing_items) findings.items.push_back({item->id, ItemStatus::ok});
  std::vector<BoxName> boxes = record.move->boxes;
  boxes.insert(boxes.end(), {record.move->source, record.move->target});
  for (const BoxName& box : boxes) {
    evidence.fleet.boxes[box].box = box;
    for (const Part part : {Part::source, Part::sealer, Part::target})
      evidence.reports.push_back({record.host, "", part, box, {}, record.state(), findings});
  }
  return evidence;
}

void decide_from(const Evidence& evidence) {
  const Record& record = evidence.record;
  require(view_of(evidence).state == record.state(), "the status view shows its state");
  if (!record.move) return;
  for (const Verb verb : {Verb::seal, Verb::flip, Verb::open, Verb::finish, Verb::abort})
    objection_to_verb(verb, evidence);
  for (const Rule& rule : transition_table())
    static_cast<void>(apply_transition(record, {rule.step, rule.actor, record.incarnation, *record.move}));
  for (const Resolution resolution : {Resolution::retry, Resolution::target_lost, Resolution::source_lost,
                                      Resolution::accept_difference, Resolution::serve_sealed})
    static_cast<void>(apply_resolution({resolution, true}, {evidence}, "somebody"));
}

bool read_a_record(std::string_view input) {
  const Result<Record> record = parse_record(input, named<HostName>("acme.example.com"));
  if (!record) return false;
  require_round_trip(*record);
  decide_from({*record});
  if (record->move) decide_from(with_reports(*record));
  return true;
}

std::vector<std::string> record_seeds() {
  std::vector<std::string> seeds;
  for (size_t state = 0; state < names_of<State>().size(); ++state) {
    for (const Mode mode : {Mode::offline, Mode::live})
      seeds.push_back(to_document(moving_record(mode, static_cast<State>(state))));
  }
  return seeds;
}

// The input is the envelope's body, as a fuzzer cannot forge the rest.
bool read_a_seal(std::string_view input) {
  static const Key key = Key::generate();
  static const Record record = moving_record(Mode::live, State::landing);
  const Result<Seal> read = from_document<Seal>(input, "the seal");
  if (!read) return false;
  require_round_trip(*read);
  const Result<Seal> seal = open_seal(key, record, key.close_envelope("seal", input));
  if (!seal) return false;
  require(seal->host == record.host && seal->move == record.move->id && !seal->rounds.empty(),
          "only a whole seal of this move opens");
  for (const Round& round : seal->rounds) static_cast<void>(round.file_bytes());
  return true;
}

std::vector<std::string> seal_seeds() {
  const Record record = moving_record(Mode::live, State::landing);
  const Move& move = *record.move;
  const Segment segment{"lanes/x", 10, sha256("segment")};
  Seal seal{record.account, record.app,  record.host, record.incarnation, move.id, 1,
            move.source,    move.target, move.id,     move.lane};
  seal.rounds = {
      {named<RoundId>("rd_1"), {}, {segment}, {segment}, {{"app.db", 1, 4096}, {"b.db", 1, 512}}, {}, 9000}};
  seal.environment = {{"NAME", sha256("value")}};
  seal.next_due = Time{1'800'000'000'000};
  seal.replication = 1min;
  for (const ItemInfo* item : sealer_items) seal.items.push_back({item->id, ItemStatus::ok});
  return {to_document(seal)};
}

}  // namespace

Target record_target() { return {"record", read_a_record, record_seeds}; }
Target seal_target() { return {"seal", read_a_seal, seal_seeds}; }

}  // namespace rehome::fuzzing
