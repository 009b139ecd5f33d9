#include "core/protocol/evidence.h"

#include "core/protocol/gates.h"
#include "sdk/cpp/types/seal.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "sdk/internal/store/seals.h"

namespace rehome {
namespace {

// Returns each role and box that is expected to report on the record's move or staging.
std::vector<std::pair<Part, BoxName>> reporters(const Record& record) {
  if (record.staging) return {{Part::sealer, record.holder}, {Part::target, record.staging->target}};
  std::vector<std::pair<Part, BoxName>> all;
  if (!record.move) return all;
  for (const BoxName& box : record.move->boxes) all.emplace_back(Part::source, box);
  if (record.move->sealer) all.emplace_back(Part::sealer, *record.move->sealer);
  all.emplace_back(Part::target, record.move->target);
  return all;
}

// Returns why the cited seal is invalid, or nothing if it is valid. Fails if the store cannot be read.
Result<std::optional<std::string>> find_seal_problem(Context& context, const Config& config,
                                                     const Record& record) {
  const Result<Key> key = Key::load(config.box.key_file);
  if (!key) return text("the seal cannot be checked without this box's key ({})", key.error().reason);
  const Result<Seal> seal = read_seal(context, *key, record);
  if (seal) return std::nullopt;
  if (failed_with(seal, Code::corrupt)) return seal.error().reason;
  return Failure(seal.error());
}

}  // namespace

std::string operation_of(const Record& record) {
  if (record.move) return record.move->id.str();
  return record.staging ? record.staging->lane.id.str() : "";
}

Result<std::optional<Report>> read_report(Context& context, const HostName& host,
                                          const std::string& operation, Part role, const BoxName& box) {
  const ObjectAddress address = keys::report(host, operation, name_of(role), box);
  Result<std::optional<Report>> read = get_object<Report>(context, address);
  if (read && *read) {
    const Report& report = **read;
    if (report.host != host || report.operation != operation || report.role != role || report.box != box) {
      read = unreadable(address.key, "it is another host's, move's or box's");
    }
  }
  if (!failed_with(read, Code::corrupt)) return read;
  context.log(Level::warning, read.error().str());
  return std::nullopt;
}

Result<Evidence> gather_evidence(Context& context, const Config& config, const Record& record) {
  Evidence evidence{record, context.now(), config.box.silent_after};
  TRY(add_to_fleet(context, record.holder, evidence.fleet));
  for (const auto& [role, box] : reporters(record)) {
    if (auto report = TRY(read_report(context, record.host, operation_of(record), role, box))) {
      evidence.reports.push_back(std::move(*report));
    }
    if (evidence.fleet.find(box) == nullptr) TRY(add_to_fleet(context, box, evidence.fleet));
  }
  if (gate_checks_seal(record.state()))
    evidence.seal_problem = TRY(find_seal_problem(context, config, record));
  return evidence;
}

std::vector<LeftBehind> left_behind(const Evidence& evidence) {
  if (properties(evidence.record.state()).goes_back()) return {};
  if (!evidence.move().left.empty()) return evidence.move().left;
  std::vector<LeftBehind> left;
  for (const Report& report : evidence.reports) {
    left.insert(left.end(), report.findings.left.begin(), report.findings.left.end());
  }
  return left;
}

std::vector<BoxName> remaining_sources(const Evidence& evidence) {
  std::vector<BoxName> boxes = evidence.move().boxes;
  std::erase_if(boxes, [&](const BoxName& box) { return evidence.move().is_lost(box); });
  return boxes;
}

std::vector<BoxName> boxes_with_data(const Evidence& evidence) {
  std::vector<BoxName> boxes = remaining_sources(evidence);
  std::erase_if(boxes,
                [&](const BoxName& box) { return !evidence.report(Part::source, box)->findings.has_data; });
  return boxes;
}

}  // namespace rehome
