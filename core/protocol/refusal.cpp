#include "core/protocol/refusal.h"

#include <cerrno>
#include <system_error>

namespace rehome {
namespace {

// Returns the advice to append to the reason of a failed store call. It does not advise trying again for a
// missing permission or a mistake in the config, since waiting fixes neither.
std::string_view next_step_after(const Error& failed) {
  if (failed.outcome == Outcome::unknown)
    return "; the request may have taken effect, so look before you try again";
  // The system's error number crosses the plugin ABI only as the text that `os_error` made of it.
  const auto is_caused_by = [&](int number) {
    return failed.cause == std::generic_category().message(number);
  };
  if (is_caused_by(EACCES) || is_caused_by(EPERM))
    return "; run this as a user who has permission, such as the agent's";
  if (is_caused_by(EROFS)) return "; its file system is mounted read-only";
  const bool has_own_advice = failed.reason.find("; ") != std::string::npos;
  return has_own_advice || failed.outcome == Outcome::fail ? "" : "; try again when the store is back";
}

}  // namespace

Refusal::Refusal(const Error& failed) : cause(failed.cause) {
  if (failed.code == Code::corrupt) {
    code = RefusalCode::unreadable_object;
    error = failed.reason;
    const auto advises = [&](std::string_view advice) { return error.find(advice) != std::string::npos; };
    if (!advises(newer_format_advice) && !advises(other_key_advice))
      error +=
          "; if a newer rehome wrote it, upgrade this one, and otherwise restore it or move it out of the "
          "store, as rehome will not overwrite it";
  } else if (failed.code == Code::not_wired && failed.outcome != Outcome::unknown) {
    error = failed.reason + "; see `rehome hooks`";
  } else {
    code = RefusalCode::store_unavailable;
    error = text("{}{}", failed.reason, next_step_after(failed));
  }
}

int http_status(RefusalCode code) {
  if (code < RefusalCode::no_instance) return 400;
  if (code < RefusalCode::mode_disabled) return 404;
  if (code < RefusalCode::store_unavailable) return 409;
  return code < RefusalCode::invalid_config ? 502 : 500;
}

}  // namespace rehome
