#include "plugins/stores/store-s3/probe.h"

#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/store/conditions.h"

namespace rehome::s3 {
namespace {

constexpr const char* saved_probe_key = "probes/findings.json";
constexpr Duration saved_probe_life = 24h;

// The cached findings of a probe that found no broken condition. If they cannot be read, the probe is
// repeated.
struct SavedProbe {
  std::string server;
  Time at;
  Quirks dialect;
  REHOME_FIELDS(server, at, dialect)
};

class Probe {
 public:
  Probe(Context& context, Bucket& bucket, Purpose purpose)
      : context_(context), bucket_(bucket), purpose_(purpose) {}

  Result<ServerTraits> run() {
    Result<std::vector<std::string>> broken = find_broken_conditions(
        [this](PutCondition condition, const std::string& version) -> Result<std::string> {
          if (is_cut_short()) return Failure(Error{.code = Code::cancelled});
          return try_spellings(condition, version);
        });
    const Result<bool> kept = remove_object(context_, bucket_, key_);
    if (is_cut_short())
      return ServerTraits{.keeps_versions = TRY(kept), .limits_writes = true, .has_tried_conditions = false};
    traits_.broken_conditions = TRY(std::move(broken));
    traits_.keeps_versions = TRY(kept);
    if (traits_.broken_conditions.empty()) traits_.dialect.creates_on_match = TRY(creates_on_match());
    traits_.limits_writes = has_met_limit();
    return traits_;
  }

 private:
  bool has_met_limit() const { return bucket_.limited_writes() > limited_before_; }
  bool is_cut_short() const { return purpose_ == Purpose::bulk_data && has_met_limit(); }

  Result<std::string> put(PutCondition condition, const std::string& version) {
    return put_object(context_, bucket_, {"", key_, condition, version}, Payload(random_hex(16)),
                      traits_.dialect);
  }

  // The first swap gives the right version, so if it is refused, the server may want the ETag without quotes.
  Result<std::string> try_spellings(PutCondition condition, const std::string& version) {
    Result<std::string> written = put(condition, version);
    if (condition != PutCondition::if_match || !swapped_.empty()) return written;
    if (failed_with(written, Code::conflict)) {
      traits_.dialect.wants_bare_etags = true;
      written = put(condition, version);
    }
    swapped_ = written.value_or("");
    return written;
  }

  // If the result is unclear, this assumes the quirk, which costs only one more request for each swap.
  Result<bool> creates_on_match() {
    if (failed_with(put(PutCondition::if_match, swapped_), Code::conflict)) return false;
    TRY(remove_object(context_, bucket_, key_));
    return true;
  }

  Context& context_;
  Bucket& bucket_;
  Purpose purpose_;
  int64_t limited_before_ = bucket_.limited_writes();
  std::string key_ = new_probe_key();
  std::string swapped_;
  ServerTraits traits_;
};

}  // namespace

Result<ServerTraits> probe_server(Context& context, Bucket& bucket, Purpose purpose) {
  // Without permission to list, S3 answers 403 for an absent key, and then nothing could ever be created.
  TRY(read_state(context, bucket, new_probe_key(), ""));
  return Probe(context, bucket, purpose).run();
}

void save_traits(Context& context, Bucket& bucket, const ServerTraits& traits) {
  if (!traits.limits_writes) return;
  // A failure only costs the next process a probe.
  if (!traits.broken_conditions.empty()) {
    static_cast<void>(remove_object(context, bucket, saved_probe_key));
    return;
  }
  const SavedProbe saved{bucket.location().server().str(), context.now(), traits.dialect};
  static_cast<void>(put_object(context, bucket, {"", saved_probe_key}, Payload(to_json(encode(saved))), {}));
}

Result<ServerTraits> load_or_probe_traits(Context& context, Bucket& bucket) {
  const ObjectState seen = TRY(read_state(context, bucket, saved_probe_key, ""));
  const Result<SavedProbe> saved = parse_json(seen.bytes).and_then(decode<SavedProbe>);
  if (saved && saved->server == bucket.location().server().str() &&
      std::chrono::abs(context.now() - saved->at) < saved_probe_life)
    return ServerTraits{.dialect = saved->dialect, .limits_writes = true};
  // If nothing was cached, the read above has already tested an absent key.
  const ServerTraits traits = TRY(seen.version.empty() ? Probe(context, bucket, Purpose::swaps).run()
                                                       : probe_server(context, bucket, Purpose::swaps));
  save_traits(context, bucket, traits);
  return traits;
}

namespace {

// The keys may lack the permission for these queries, so a failure gives an empty document.
Element ask_bucket(Context& context, Bucket& bucket, const std::map<std::string, std::string>& query) {
  const Result<Answer> answer =
      Retries(context, bucket).run([&] { return bucket.send(context, {.method = "GET", .query = query}); });
  return answer ? parse_xml(answer->reply.body) : Element();
}

bool expires_all_below(const Element& rule, const std::string& prefix) {
  const Element& filter = rule["Filter"];
  const auto is_prefix = [](const Element& part) { return part.name == "Prefix"; };
  return rule["Status"].text == "Enabled" && !rule["NoncurrentVersionExpiration"].name.empty() &&
         std::all_of(filter.children.begin(), filter.children.end(), is_prefix) &&
         prefix.starts_with(filter["Prefix"].text) && prefix.starts_with(rule["Prefix"].text);
}

// Adds up the first page of old versions under lanes/, where all the large objects are.
std::string size_of_old_rounds(Context& context, Bucket& bucket) {
  const Element page =
      ask_bucket(context, bucket, {{"versions", ""}, {"prefix", bucket.location().prefix + "lanes/"}});
  int64_t bytes = 0;
  for (const Element& entry : page.children) {
    if (entry.name == "Version" && entry["IsLatest"].text == "false")
      bytes += parse_digits(entry["Size"].text).value_or(0);
  }
  if (bytes == 0) return "";
  return text(" ({}{} of removed rounds so far)", page["IsTruncated"].text == "true" ? "at least " : "",
              format_bytes(bytes));
}

}  // namespace

std::optional<std::string> note_on_old_versions(Context& context, Bucket& bucket) {
  const Location& location = bucket.location();
  for (const Element& rule : ask_bucket(context, bucket, {{"lifecycle", ""}}).children) {
    if (expires_all_below(rule, location.prefix)) return std::nullopt;
  }
  return text(
      "the bucket {} is versioned, so all that rehome replaces or removes stays there{}, and no lifecycle "
      "rule "
      "is seen to end that; add one with NoncurrentVersionExpiration",
      location.bucket, size_of_old_rounds(context, bucket));
}

}  // namespace rehome::s3
