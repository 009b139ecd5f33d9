// The hooks with which a deployment takes part in a move, or is told about it: routing, steps before the stop
// and the start, pagers, the event log, and manifest items of its own. All but log_event can be served by a
// script.
//
// The route.*, before_*, after_stop and item.* hooks are steps of the move, which does not go on until they
// answer ok. They may be called more than once for the same move, so they must be idempotent. The others are
// observers, which never delay a move. Calls about different instances may overlap.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/alert.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// A message for an operator. docs/paging.md describes each field.
struct Page {
  PageLevel level = PageLevel::incident;
  std::string subject;  // Fixed sentences and names, never a secret or raw error text.
  std::string body;     // Ends in a command that the operator can paste.
  HostName host;
  std::string move;    // The move's id, or empty if there is no move.
  BoxName box;         // The box that sends the page.
  std::string rule;    // The kind of problem, such as "stuck".
  Time time;           // When the page fired or, if `firing` is false, when its cause ended.
  std::string key;     // The same for every page about one cause, so that a service can drop repeats.
  bool firing = true;  // False in the page that resolves an incident.
  REHOME_FIELDS(level, subject, body, host, move, box, rule, time, key, firing)
};

// What a pager may add to an ok answer.
struct PageReceipt {
  bool skipped = false;  // The page is not meant for this pager, which sent nothing.
  // Asks for the page to be sent again after this long, for a service that would otherwise forget it.
  std::optional<Duration> repeat_after;
  REHOME_FIELDS(skipped, repeat_after)
};

// Describes a move, and where the instance is on the box that makes the call.
struct MoveMoment {
  HostName host;
  AppName app;
  MoveId move;
  Mode mode = Mode::offline;
  BoxName box;  // The box that makes the call.
  BoxName source;
  BoxName target;
  Path dir;                // The instance's directory on `box`.
  int64_t port = 0;        // The instance's port on `box`, or 0 if it has none.
  std::string reason;      // Why the move goes back, if it does.
  int64_t generation = 0;  // The record's, which rises whenever the holder changes.
  REHOME_FIELDS(host, app, move, mode, box, source, target, dir, port, reason, generation)
};

// Requires a record with a move in flight.
inline MoveMoment moment_of(const Record& record, const Instance& instance, const BoxName& box) {
  const Move& move = record.move.value();
  return {record.host,  record.app,    move.id,     move.mode,        box, move.source, move.target,
          instance.dir, instance.port, move.reason, record.generation};
}

constexpr size_t item_data_limit = size_t{1} << 20U;

// The arguments of item.seal and item.land. These two hooks let a move carry and verify something that rehome
// knows nothing about. They are wired for each entry under `items:`, and not under `hooks:`. See
// docs/items.md.
struct ItemCall {
  std::string item;  // The name of the entry under `items:`.
  MoveMoment moment;
  std::string data;  // For item.land: what item.seal returned on the source.
  REHOME_FIELDS(item, moment, data)
};

struct ItemData {
  // Any bytes, up to `item_data_limit`. They travel encrypted. A script prints them to its standard output.
  std::string data;
  REHOME_FIELDS(data)
};

namespace hooks {

constexpr unsigned observing = trait::observer | trait::leaf;

// Any of the three route hooks may come without the one before it. See docs/routing.md.
inline constexpr Hook<MoveMoment> route_pause{
    "route.pause", trait::leaf | trait::effect,
    "Holds back the host's new requests. The box that serves them calls it before it stops the app, which "
    "keeps running until this is ok."};

inline constexpr Hook<MoveMoment> route_point{
    "route.point", trait::leaf | trait::effect,
    "Directs the host's requests to the calling box, which is about to serve them."};

inline constexpr Hook<MoveMoment> route_resume{
    "route.resume", trait::leaf | trait::effect,
    "Releases the host's requests. It is called after route.point is ok."};

inline constexpr Hook<MoveMoment> before_cut{
    "before_cut", trait::leaf | trait::effect,
    "Runs on the holder before it stops the app. The app is not stopped until this is ok."};

inline constexpr Hook<MoveMoment> after_stop{
    "after_stop", trait::leaf | trait::effect,
    "Runs on the holder once the app is proven stopped. Nothing is sealed until this is ok, and the seal "
    "includes what it writes."};

// A rollback that brings changed data back calls it on the source too.
inline constexpr Hook<MoveMoment> before_start{
    "before_start", trait::leaf | trait::effect,
    "Runs on a box where data has landed, after the last check and before the app's first start there. It "
    "may edit the files."};

inline constexpr Hook<MoveMoment> before_open{
    "before_open", trait::leaf | trait::effect,
    "Runs on the target as the last step before the move is committed: in a live move after the soak, and in "
    "an offline one after the last item. A failure leaves the way back open."};

// The caller keeps each page in a durable outbox. A page that was delivered may come again, with the same
// `key`.
inline constexpr Hook<Page, std::optional<PageReceipt>> page{
    "page", observing,
    "Makes one attempt to tell an operator that something needs a person. After any answer but ok, the page "
    "is sent again later."};

// After an error, the event is queued on the box's disk and sent again.
inline constexpr Hook<Event> log_event{
    "log_event", trait::observer, "Records a transition of a move. It may be given the same event twice."};

// These two wait in a durable outbox, and are made again until each provider has answered ok.
inline constexpr Hook<MoveMoment> after_open{
    "after_open", observing, "Is called on the target once it has opened, at least once for each move."};

inline constexpr Hook<MoveMoment> after_rollback{
    "after_rollback", observing,
    "Is called on the source once it has recovered from a rollback, at least once for each move."};

// In a live move, both item hooks run while the app is stopped, so they should be quick.
inline constexpr Hook<ItemCall, ItemData> item_seal{
    "item.seal", trait::leaf,
    "Returns an item's data as it is on this box, and changes nothing. The item is ok once the target "
    "returns the same data as the source did."};

// The data must be durable when it answers ok. An abort or a rollback does not undo it.
inline constexpr Hook<ItemCall> item_land{
    "item.land", trait::leaf | trait::effect,
    "Puts an item's data in place on the target. It is called only if item.seal returns other data there."};

}  // namespace hooks

}  // namespace rehome
