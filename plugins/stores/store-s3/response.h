// What a server's reply means.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "plugins/stores/store-s3/credentials.h"
#include "plugins/stores/store-s3/request.h"

namespace rehome::s3 {

struct Element {
  std::string name;
  std::string text;
  std::vector<Element> children;

  // The first child of that name, or an element with no name.
  const Element& operator[](std::string_view child) const;
};

// The root, which has no name unless the document is whole and well-formed.
Element parse_xml(std::string_view document);

// What a reply can say of the request itself, as against the store or the way there.
enum class Verdict { done, unchanged, absent, condition_failed, out_of_range, not_implemented, redundant };

struct Answer {
  Verdict verdict;
  Reply reply;

  // The ETag, without quotes. Empty when there is none that a request could cite.
  std::string version() const;
};

// The request, as far as it explains a refusal.
struct Asked {
  const Request& request;
  const Location& location;
  const Credentials& keys;
  Time at;
};

// An error is Code::unavailable. It fails if asking again would not help, waits if the request had no
// effect, and is unknown if it may have had one.
Result<Answer> interpret(Reply reply, const Asked& asked);

// For a success that is not what S3 would send.
Failure senseless_reply(const Location& location, std::string cause);

// SeaweedFS shows a folder of other keys as an empty object with an empty ETag.
bool shows_folder(const Reply& reply);

std::string version_in(std::string_view etag);

}  // namespace rehome::s3
