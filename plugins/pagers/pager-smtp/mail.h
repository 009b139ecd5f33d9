// Formats a page as an e-mail, for pager-smtp.
#pragma once

#include <string>
#include <vector>

#include "plugins/lib/pager/pager.h"

namespace rehome::pager {

struct Envelope {
  // Whether `written` is a bare name@domain, which can be put in a command or a header as it is.
  static bool is_address(std::string_view written);

  std::string from;
  std::vector<std::string> to;
};

// Returns an RFC 5322 message. It is ASCII only, and its lines end in CR LF and keep to the length limit.
std::string mail_of(const Page& page, const Envelope& envelope);

}  // namespace rehome::pager
