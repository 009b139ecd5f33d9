#include "plugins/stores/store-s3/old_versions.h"

#include "plugins/stores/store-s3/retries.h"
#include "plugins/stores/store-s3/words.h"
#include "plugins/stores/store-s3/xml.h"

namespace rehome::s3 {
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
