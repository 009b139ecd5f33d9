#include "core/moves/refusal.h"

namespace rehome {

Refusal::Refusal(const Error& trouble) : cause(trouble.cause) {
  if (trouble.code == Code::corrupt) {
    code = RefusalCode::unreadable_object;
    error = trouble.reason;
    const auto advises = [&](std::string_view advice) { return error.find(advice) != std::string::npos; };
    if (!advises(newer_format_advice) && !advises(other_key_advice))
      error += "; restore it or move it out of the store, as rehome will not overwrite it";
  } else if (trouble.code == Code::not_wired && trouble.outcome != Outcome::unknown) {
    error = trouble.reason + "; see `rehome hooks`";
  } else {
    code = RefusalCode::store_unavailable;
    error = trouble.reason + (trouble.outcome == Outcome::unknown
                                  ? "; the request may have taken effect, so look before you try again"
                                  : "; try again when the store is back");
  }
}

int http_status(RefusalCode code) {
  if (code < RefusalCode::no_instance) return 400;
  if (code < RefusalCode::mode_disabled) return 404;
  if (code < RefusalCode::store_unavailable) return 409;
  return code < RefusalCode::invalid_config ? 502 : 500;
}

}  // namespace rehome
