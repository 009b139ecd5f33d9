#pragma once

#include <string>
#include <vector>

#include "plugins/lib/pager/pager.h"

namespace rehome::pager {

struct Envelope {
  // Whether it is a bare name@domain, which can be put in a command or a header as it is.
  static bool is_address(std::string_view written);

  std::string from;
  std::vector<std::string> to;
};

// The page as a message of RFC 5322: ASCII only, in lines that end in CR LF and are short enough.
std::string mail_of(const Page& page, const Envelope& envelope);

}  // namespace rehome::pager
