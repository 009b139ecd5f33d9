// The state directory holds a ledger for each round that it knows. A digest's cache is a ledger too.
#include "plugins/archive/handlers.h"
#include "plugins/archive/pack.h"
#include "plugins/archive/recheck.h"
#include "plugins/archive/scan.h"
#include "plugins/common/segments.h"

namespace rehome::archiving {
namespace {

template <class Request>
Scope scope_of(const Request& request) {
  return {request.dir, request.selection.exclude, {request.databases.begin(), request.databases.end()}};
}

Result<SentFiles> send_difference(Call& call, const SendRequest& request, LedgerReader base) {
  const Key key = TRY(Key::load(call.box().key_file));
  const Scope scope = scope_of(request);
  const bool remembers = !request.state_dir.empty();
  LedgerWriter ledger =
      TRY(remembers ? LedgerWriter::create(ledger_path(request.state_dir, request.round.str()))
                    : LedgerWriter::create_nameless(call.box().data_dir));
  Limits limits(request.dir, request.selection);
  SegmentSender sender(call, key, request.store, request.prefix + "files-", ".tar");
  Packer packer(request.round.str(), [&](std::string segment) { return sender.send(std::move(segment)); });

  // With no audit to follow, an exact round trusts no timestamp.
  const bool read_all = request.stopped && !request.live;
  std::optional<Digest> glance;
  if (read_all) glance = TRY(glance_at(call, scope));
  ScanPlan plan{request.host, scope, std::move(base), read_all, request.stopped, &limits, &ledger, &packer};
  const Scanned scanned = TRY(scan(call, std::move(plan)));
  TRY(packer.finish());
  std::vector<Segment> segments = TRY(sender.finish());
  TRY(call.fault_point("archive.stored"));
  if (request.stopped) TRY(confirm_unchanged(call, scope, glance, ledger));
  if (remembers) TRY(ledger.publish());
  TRY(call.fault_point("archive.remembered"));
  return SentFiles{std::move(segments), scanned.digest, scanned.bytes};
}

}  // namespace

Result<SentFiles> send(Call& call, const SendRequest& request) {
  if (request.base == request.round)
    return failure(Code::invalid, "round {} cannot be its own base", request.round);
  std::vector<Path> known{ledger_path(request.state_dir, request.round.str())};
  std::optional<LedgerReader> base = LedgerReader();
  if (request.base && request.state_dir.empty() && request.learnt.empty()) {
    base.reset();
  } else if (request.base) {
    known.push_back(ledger_path(request.state_dir, request.base->str()));
    base = TRY(LedgerReader::open(request.learnt.empty() ? known.back() : request.learnt));
  }
  if (!base) {
    return failure(Code::not_found, "the files of round {} are no longer known; send a first round",
                   *request.base);
  }
  Result<SentFiles> sent = send_difference(call, request, std::move(*base));
  // To the caller, that code means an unknown base and nothing else.
  if (failed_with(sent, Code::not_found)) sent.error().code = Code::unavailable;
  if (sent && !request.state_dir.empty()) TRY(remove_ledgers_but(request.state_dir, known));
  return sent;
}

Result<TreeDigest> digest(Call& call, const TreeDigestRequest& request) {
  ScanPlan plan{request.host, scope_of(request)};
  if (request.cache.empty()) return TreeDigest{TRY(scan(call, std::move(plan))).digest};
  plan.base = TRY(LedgerReader::open(request.cache)).value_or(LedgerReader());
  LedgerWriter cache = TRY(LedgerWriter::create(request.cache));
  plan.ledger = &cache;
  const Scanned scanned = TRY(scan(call, std::move(plan)));
  TRY(cache.publish());
  return TreeDigest{scanned.digest};
}

}  // namespace rehome::archiving
