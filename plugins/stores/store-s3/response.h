// Interprets the responses of an S3 server: their XML, and what each status and error code means.
#pragma once

#include <vector>

#include "plugins/stores/store-s3/request.h"

namespace rehome::s3 {

// An element of an XML document.
struct Element {
  std::string name;
  std::string text;
  std::vector<Element> children;

  // Returns the first child of that name, or else an element with no name.
  const Element& operator[](std::string_view child) const;
};

// Returns the root element, which has no name unless the document is complete and well-formed.
Element parse_xml(std::string_view document);

// The results that concern the request itself. Trouble with the server or the network is an Error instead.
enum class Verdict {
  done,
  unchanged,  // A GET with If-None-Match found that version.
  absent,
  condition_failed,
  out_of_range,
  not_implemented,  // The server does not know the write's condition.
  redundant,        // Request::is_redundant withdrew the write.
};

struct Answer {
  Verdict verdict;
  http::Response reply;

  // Returns version_in of the ETag header.
  std::string version() const;
};

// What `interpret` needs to know about a request in order to explain a refusal.
struct SentRequest {
  const Request& request;
  const Location& location;
  const Credentials& keys;
  Time at;
};

// Every error has Code::unavailable. Its outcome is fail if a retry would not help, wait if the request had
// no effect, and unknown if it may have had one.
Result<Answer> interpret(http::Response reply, const SentRequest& sent);

// Returns the error for a successful response that S3 would not have sent. Its outcome is unknown.
Failure unexpected_reply(const Location& location, std::string cause);

// Whether the response is a folder, which SeaweedFS shows as an empty object with an empty ETag.
bool shows_folder(const http::Response& reply);

// Returns an ETag without its quotes, or an empty string for one that cannot be put into a condition.
std::string version_in(std::string_view etag);

}  // namespace rehome::s3
