// The error type of an operator's request. The command line and the console both report a Refusal: a code for
// programs, and a sentence for people.
//
// Code that serves a request returns Refusable<T>, and code below it returns Result<T>. TRY converts an Error
// to a Refusal on the assumption that it came from the store, so wrap any other Result in `locally`.
#pragma once

#include "sdk/cpp/base/codec.h"

namespace rehome {

// The names are public. `http_status` relies on the order, so add a new code among those with the same
// status: 400 from the start, 404 from no_instance, 409 from mode_disabled, 502 from store_unavailable, and
// 500 from invalid_config.
REHOME_ENUM(RefusalCode, invalid_destination, region_not_allowed, not_movable, no_source_box, no_data_store,
            invalid_request, no_instance, not_found, mode_disabled, already_there, move_in_flight,
            too_many_moves, fleet_unreadable, no_target_box, ambiguous_target, box_silent, box_too_old,
            not_armed, key_mismatch, target_has_host, app_unknown, no_space, box_cordoned, not_guarded,
            store_unproven, no_move, wrong_state, not_stopped, report_stale, data_on_several_boxes,
            process_left, seal_invalid, tombstone_missing, items_not_ok, not_settled, already_open,
            already_returned, confirmation_needed, already_exists, wrong_box, box_in_use, no_copy,
            may_not_start, store_unavailable, unreadable_object, invalid_config, failed)

// Why a request was not carried out.
struct Refusal {
  RefusalCode code = RefusalCode::failed;
  std::string error;  // One sentence that names the cause and the next step.
  REHOME_FIELDS(code, error)
  std::string cause;  // The raw error text, as in Error::cause. It never leaves this box.

  Refusal() = default;
  Refusal(RefusalCode refusal_code, std::string sentence) : code(refusal_code), error(std::move(sentence)) {}

  // Converts an error from the store, and appends advice to its reason. It is implicit so that TRY can use
  // it.
  Refusal(const Error& failed);
};

template <class T>
using Refusable = tl::expected<T, Refusal>;

// Makes a Refusal from a format string.
template <class... Args>
Refusal refusal(RefusalCode code, Format<Args...> sentence, const Args&... args) {
  return {code, text<Args...>(sentence, args...)};
}

// The same, for returning from a function whose result is Refusable.
template <class... Args>
tl::unexpected<Refusal> refuse(RefusalCode code, Format<Args...> sentence, const Args&... args) {
  return tl::unexpected(refusal<Args...>(code, sentence, args...));
}

// Converts the result of work on this box, such as reading a file. An error becomes RefusalCode::failed, with
// no advice about the store.
template <class T>
Refusable<T> locally(Result<T> result) {
  if (!result) return refuse(RefusalCode::failed, "{}", result.error());
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return std::move(*result);
  }
}

// Returns the status with which the console sends the refusal.
int http_status(RefusalCode code);

}  // namespace rehome
