#include "sdk/cpp/base/error.h"

#include <cerrno>
#include <system_error>

namespace rehome {

Failure caused_by(Failure failed, std::string cause) {
  failed.value().cause = std::move(cause);
  return failed;
}

Failure os_error(int number, std::string_view action, std::string_view subject) {
  Code code = Code::unavailable;
  if (number == ENOENT) code = Code::not_found;
  if (number == EEXIST) code = Code::conflict;
  return caused_by(waiting(code, "{} {}", action, subject), std::generic_category().message(number));
}

}  // namespace rehome
