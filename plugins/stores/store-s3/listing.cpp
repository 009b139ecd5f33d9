#include "plugins/stores/store-s3/listing.h"

#include <set>

#include "plugins/lib/store/store_contract.h"
#include "plugins/stores/store-s3/retries.h"
#include "plugins/stores/store-s3/words.h"
#include "plugins/stores/store-s3/xml.h"

namespace rehome::s3 {
namespace {

struct Page {
  std::vector<ListedObject> objects;
  std::string next;  // Empty on the last.
};

Result<Page> page_in(const Element& root, const Location& location, const std::string& prefix) {
  const std::string& truncated = root["IsTruncated"].text;
  Page page{.next = truncated == "true" ? root["NextContinuationToken"].text : ""};
  if (root.name != "ListBucketResult" || (truncated != "false" && page.next.empty()))
    return senseless_reply(location, "a listing is malformed");
  const bool is_encoded = root["EncodingType"].text == "url";
  for (const Element& entry : root.children) {
    if (entry.name != "Contents") continue;
    std::string key = is_encoded ? percent_decode(entry["Key"].text) : entry["Key"].text;
    if (!key.starts_with(location.prefix + prefix) || !is_key(key.erase(0, location.prefix.size()))) continue;
    const std::optional<int64_t> size = count_in(entry["Size"].text);
    std::string stamp = version_in(entry["ETag"].text);
    if (!size || stamp.empty()) return senseless_reply(location, "a listed object has no size or no ETag");
    page.objects.push_back({std::move(key), *size, std::move(stamp)});
    if (const Result<Time> modified = Time::parse(entry["LastModified"].text))
      page.objects.back().modified = *modified;
  }
  return page;
}

}  // namespace

Result<Listing> list_objects(Context& context, Bucket& bucket, const std::string& prefix) {
  const Location& location = bucket.location();
  Request request{
      .method = "GET",
      .query = {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", location.prefix + prefix}}};
  const auto read_page = [&]() -> Result<Page> {
    return page_in(parse_xml(TRY(bucket.ask(context, request)).reply.body), location, prefix);
  };
  std::map<std::string, ListedObject> found;
  for (std::set<std::string> tokens;;) {
    const Page page = TRY(Retries(context, bucket).run(read_page));
    for (const ListedObject& object : page.objects) found[object.key] = object;
    if (page.next.empty()) break;
    if (!tokens.insert(page.next).second)
      return senseless_reply(location, "a listing goes round in a circle");
    request.query["continuation-token"] = page.next;
  }
  Listing listing;
  for (auto& [key, object] : found) listing.objects.push_back(std::move(object));
  return listing;
}

}  // namespace rehome::s3
