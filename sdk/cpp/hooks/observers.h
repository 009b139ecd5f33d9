// Hooks through which a deployment takes part in a move, or hears of it.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/alert.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

struct Page {
  PageLevel level = PageLevel::incident;
  std::string subject;
  std::string body;  // Ends in a command to paste.
  HostName host;
  std::string move;  // Empty when there is none.
  BoxName box;
  std::string rule;
  Time time;
  std::string key;  // The same for every page about one cause.
  bool firing = true;
  REHOME_FIELDS(level, subject, body, host, move, box, rule, time, key, firing)
};

// What a pager may add to its ok.
struct PageReceipt {
  bool skipped = false;                  // The page is not for this pager, which sent nothing.
  std::optional<Duration> repeat_after;  // Its service forgets the page unless it comes again by then.
  REHOME_FIELDS(skipped, repeat_after)
};

// An instance's place on the box that makes the call.
struct MoveMoment {
  HostName host;
  AppName app;
  MoveId move;
  Mode mode = Mode::offline;
  BoxName box;
  BoxName source;
  BoxName target;
  Path dir;
  int64_t port = 0;
  std::string reason;  // Why the move goes back, if it does.
  REHOME_FIELDS(host, app, move, mode, box, source, target, dir, port, reason)
};

// The record must have a move.
inline MoveMoment moment_of(const Record& record, const Instance& instance, const BoxName& box) {
  const Move& move = record.move.value();
  return {record.host, record.app,  move.id,      move.mode,     box,
          move.source, move.target, instance.dir, instance.port, move.reason};
}

constexpr size_t item_data_limit = size_t{1} << 20U;

struct ItemCall {
  std::string item;
  MoveMoment moment;
  std::string data;  // For item.land: what item.seal gave on the source.
  REHOME_FIELDS(item, moment, data)
};

struct ItemData {
  std::string data;  // Any bytes, up to 1 MiB. They travel encrypted. For a script, its standard output.
  REHOME_FIELDS(data)
};

namespace hooks {

constexpr unsigned observing = trait::observer | trait::leaf;

inline constexpr Hook<MoveMoment> route_pause{
    "route.pause", trait::leaf | trait::effect,
    "Holds the host's requests back, before the box that serves them stops the app."};
inline constexpr Hook<MoveMoment> route_point{
    "route.point", trait::leaf | trait::effect,
    "Points the host's requests at the box that is about to serve."};
inline constexpr Hook<MoveMoment> route_resume{"route.resume", trait::leaf | trait::effect,
                                               "Lets the host's requests flow again."};
inline constexpr Hook<MoveMoment> before_cut{
    "before_cut", trait::leaf | trait::effect,
    "Runs on the holder before it stops the app; the move waits until it is ok."};
inline constexpr Hook<MoveMoment> before_start{
    "before_start", trait::leaf | trait::effect,
    "Runs where data has landed, after the last check and before the first start, and may edit the files."};
inline constexpr Hook<Page, std::optional<PageReceipt>> page{
    "page", observing, "Tells an operator that something needs a person."};
inline constexpr Hook<Event> log_event{"log_event", trait::observer,
                                       "Records a transition; it may hear of the same one twice."};
inline constexpr Hook<MoveMoment> after_open{"after_open", observing,
                                             "Hears, on the target, that it has opened."};
inline constexpr Hook<MoveMoment> after_rollback{
    "after_rollback", observing, "Hears, on the source, that it has recovered from a rollback."};

inline constexpr Hook<ItemCall, ItemData> item_seal{"item.seal", trait::leaf,
                                                    "Gives an item's data as it is on this box, and changes "
                                                    "nothing; the target must give what the source did."};
inline constexpr Hook<ItemCall> item_land{"item.land", trait::leaf | trait::effect,
                                          "Puts an item's data in place on the target, where it differs."};

}  // namespace hooks

}  // namespace rehome
