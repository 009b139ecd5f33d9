#include "plugins/stores/store-s3/probe.h"

#include "plugins/lib/store/store_probe.h"
#include "plugins/stores/store-s3/bucket.h"
#include "plugins/stores/store-s3/objects.h"
#include "plugins/stores/store-s3/response.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome::s3 {
namespace {

constexpr const char* saved_probe_key = "probes/findings.json";
constexpr Duration saved_probe_life = 24h;

// Only a cache, of a probe that found no broken condition. One that cannot be read is probed anew.
struct SavedProbe {
  std::string server;
  Time at;
  Dialect dialect;
  REHOME_FIELDS(server, at, dialect)
};

class Probe {
 public:
  Probe(Context& context, Bucket& bucket, Purpose purpose)
      : context_(context), bucket_(bucket), purpose_(purpose) {}

  Result<Conduct> run() {
    Result<std::vector<std::string>> broken = find_broken_conditions(
        [this](PutCondition condition, const std::string& version) -> Result<std::string> {
          if (is_cut_short()) return Failure(Error{.code = Code::cancelled});
          return try_spellings(condition, version);
        });
    const Result<bool> kept = remove_object(context_, bucket_, key_);
    if (is_cut_short())
      return Conduct{.keeps_versions = TRY(kept), .limits_writes = true, .has_tried_conditions = false};
    conduct_.broken_conditions = TRY(std::move(broken));
    conduct_.keeps_versions = TRY(kept);
    if (conduct_.broken_conditions.empty()) conduct_.dialect.creates_on_match = TRY(creates_on_match());
    conduct_.limits_writes = has_met_limit();
    return conduct_;
  }

 private:
  bool has_met_limit() const { return bucket_.limited_writes() > limited_before_; }
  bool is_cut_short() const { return purpose_ == Purpose::bulk_data && has_met_limit(); }

  Result<std::string> put(PutCondition condition, const std::string& version) {
    return put_object(context_, bucket_, {"", key_, condition, version}, Payload(random_hex(16)),
                      conduct_.dialect);
  }

  // The first swap cites the right version, so a refusal of that one is about its spelling.
  Result<std::string> try_spellings(PutCondition condition, const std::string& version) {
    Result<std::string> written = put(condition, version);
    if (condition != PutCondition::if_match || !swapped_.empty()) return written;
    if (failed_with(written, Code::conflict)) {
      conduct_.dialect.wants_bare_etags = true;
      written = put(condition, version);
    }
    swapped_ = written.value_or("");
    return written;
  }

  // In doubt it is taken to, which costs only a request for each swap.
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
  Conduct conduct_;
};

}  // namespace

Result<Conduct> probe_conduct(Context& context, Bucket& bucket, Purpose purpose) {
  // Without leave to list, S3 answers 403 for an absent key, and then nothing could ever be created.
  TRY(look(context, bucket, new_probe_key(), ""));
  return Probe(context, bucket, purpose).run();
}

void save_conduct(Context& context, Bucket& bucket, const Conduct& conduct) {
  if (!conduct.limits_writes) return;
  // A failure only costs the next process a probe.
  if (!conduct.broken_conditions.empty()) {
    static_cast<void>(remove_object(context, bucket, saved_probe_key));
    return;
  }
  const SavedProbe saved{bucket.location().server().str(), context.now(), conduct.dialect};
  static_cast<void>(put_object(context, bucket, {"", saved_probe_key}, Payload(to_json(encode(saved))), {}));
}

Result<Conduct> recall_or_probe_conduct(Context& context, Bucket& bucket) {
  const Sighting seen = TRY(look(context, bucket, saved_probe_key, ""));
  const Result<SavedProbe> saved = parse_json(seen.bytes).and_then(decode<SavedProbe>);
  if (saved && saved->server == bucket.location().server().str() &&
      std::chrono::abs(context.now() - saved->at) < saved_probe_life)
    return Conduct{.dialect = saved->dialect, .limits_writes = true};
  // If there was none, that was the look at an absent key.
  const Conduct conduct = TRY(seen.version.empty() ? Probe(context, bucket, Purpose::swaps).run()
                                                   : probe_conduct(context, bucket, Purpose::swaps));
  save_conduct(context, bucket, conduct);
  return conduct;
}

namespace {

// The keys need not be allowed to ask, so a refusal is an empty document.
Element ask_bucket(Context& context, Bucket& bucket, const std::map<std::string, std::string>& query) {
  const Result<Answer> answer =
      Retries(context, bucket).run([&] { return bucket.ask(context, {.method = "GET", .query = query}); });
  return answer ? parse_xml(answer->reply.body) : Element();
}

bool expires_all_below(const Element& rule, const std::string& prefix) {
  const Element& filter = rule["Filter"];
  const auto is_prefix = [](const Element& part) { return part.name == "Prefix"; };
  return rule["Status"].text == "Enabled" && !rule["NoncurrentVersionExpiration"].name.empty() &&
         std::all_of(filter.children.begin(), filter.children.end(), is_prefix) &&
         prefix.starts_with(filter["Prefix"].text) && prefix.starts_with(rule["Prefix"].text);
}

// By the first page of the lanes, where all that is large lies.
std::string amount_lingering(Context& context, Bucket& bucket) {
  const Element page =
      ask_bucket(context, bucket, {{"versions", ""}, {"prefix", bucket.location().prefix + "lanes/"}});
  int64_t bytes = 0;
  for (const Element& entry : page.children) {
    if (entry.name == "Version" && entry["IsLatest"].text == "false")
      bytes += count_in(entry["Size"].text).value_or(0);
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
      location.bucket, amount_lingering(context, bucket));
}

}  // namespace rehome::s3
