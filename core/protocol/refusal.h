// Why a request was not carried out, as the command line and the console both say it.
#pragma once

#include "sdk/cpp/base/codec.h"

namespace rehome {

// In the order of their HTTP statuses, which `http_status` relies on.
REHOME_ENUM(RefusalCode, invalid_destination, region_not_allowed, not_movable, no_source_box, no_data_store,
            invalid_request, no_instance, not_found, mode_disabled, already_there, move_in_flight,
            too_many_moves, fleet_unreadable, no_target_box, ambiguous_target, box_silent, box_too_old,
            not_armed, key_mismatch, target_has_host, app_unknown, no_space, box_cordoned, not_guarded,
            store_unproven, no_move, wrong_state, not_stopped, report_stale, data_on_several_boxes,
            process_left, seal_invalid, tombstone_missing, items_not_ok, not_settled, already_open,
            already_returned, confirmation_needed, already_exists, wrong_box, box_in_use, no_copy,
            may_not_start, store_unavailable, unreadable_object, invalid_config, failed)

struct Refusal {
  RefusalCode code = RefusalCode::failed;
  std::string error;  // One sentence that says what to do.
  REHOME_FIELDS(code, error)
  std::string cause;  // As Error::cause: never sent anywhere.

  Refusal() = default;
  Refusal(RefusalCode refusal_code, std::string sentence) : code(refusal_code), error(std::move(sentence)) {}
  // For trouble with the store, so that TRY can pass it on.
  Refusal(const Error& failed);
};

template <class T>
using Refusable = tl::expected<T, Refusal>;

template <class... Args>
Refusal refusal(RefusalCode code, Format<Args...> sentence, const Args&... args) {
  return {code, text<Args...>(sentence, args...)};
}

template <class... Args>
tl::unexpected<Refusal> refuse(RefusalCode code, Format<Args...> sentence, const Args&... args) {
  return tl::unexpected(refusal<Args...>(code, sentence, args...));
}

// For trouble on this box, rather than with the store.
template <class T>
Refusable<T> locally(Result<T> result) {
  if (!result) return refuse(RefusalCode::failed, "{}", result.error());
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return std::move(*result);
  }
}

int http_status(RefusalCode code);

}  // namespace rehome
