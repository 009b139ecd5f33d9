// One page and the state of its delivery to each pager, including the retry schedule. The Outbox stores these
// and calls their methods. Nothing here does I/O or reads a clock.
//
// As in Prometheus, a rule fires when its cause appears. A warning is sent once. An incident stays open until
// its cause ends, and the pagers then get a second, resolved page. docs/paging.md has the behaviour that
// users see.
#pragma once

#include "sdk/cpp/hooks/observers.h"

namespace rehome {

// The delivery of a Firing to one pager. The pager gets the firing page, and only after that the resolved
// one.
struct Delivery {
  std::string pager;
  bool firing = true;            // False once this is about the resolved page.
  int64_t tries = 0;             // Attempts up to the first success.
  std::optional<Time> tried_at;  // When the last attempt began.
  // When to send the page next: a retry, or a repeat that the pager has asked for. Empty when nothing is
  // left.
  std::optional<Time> next_attempt;
  std::optional<Time> held_until;      // The pager has asked to get no page at all before this.
  std::optional<PageReceipt> receipt;  // Set once the pager has answered ok.
  std::string reason;                  // Why the last attempt failed.
  REHOME_FIELDS(pager, firing, tries, tried_at, next_attempt, held_until, receipt, reason)

  // Returns whether the page should be sent now. It also is if the clock was set back since the last attempt.
  bool is_due(Time now) const;

  // Returns whether the pause that the pager has asked for is still running.
  bool is_held(Time now) const;

  // Records an attempt before it is made, and schedules the next as if it had failed. So a crash during the
  // attempt leads to the usual backoff.
  void begin_try(Time now);

  // Records the pager's answer, and schedules the retry or the repeat, if there is to be one.
  void end_try(const Result<PageReceipt>& answer, Time now);
};

// One firing of a rule, as it is stored in the outbox. It is identified by its host, move, rule and occasion.
struct Firing {
  static constexpr int64_t format = 1;
  Page page;             // The firing page.
  int64_t occasion = 0;  // Tells apart the firings of one rule in one move.
  std::optional<Time> resolved_at;
  std::vector<Delivery> deliveries;
  REHOME_FIELDS(page, occasion, resolved_at, deliveries)

  // Makes the firing for an alert that was raised on `box`. It has no deliveries until `update_pagers`.
  static Firing of(const InstanceAlert& raised, const BoxName& box, Time now);

  // Returns the path of its file, relative to the outbox's folder. The outbox also uses that as its key.
  Path file() const;

  // Returns the firing or the resolved page, whichever the delivery is about.
  Page page_for(const Delivery& delivery) const;

  // Returns whether this is an incident that has not been resolved.
  bool is_open() const { return page.level == PageLevel::incident && !resolved_at; }

  // Returns whether every pager has been tried, and has failed or skipped the firing page.
  bool is_untaken() const;

  // Returns whether nothing more will be sent to any pager.
  bool is_finished() const;

  // Adapts the deliveries to the pagers that are wired now. An open incident, and a firing without
  // deliveries, goes to every wired pager. Any other page goes to new pagers only if a pager that was still
  // owed it has been unwired. Does nothing if no pager is wired.
  void update_pagers(const std::vector<std::string>& wired, Time now);

  // Marks an open incident as resolved, and calls `advance`.
  void resolve(Time now);

  // If the incident is resolved, schedules the resolved page for each pager that has taken the firing one.
  void advance(Time now);
};

// Returns the wait after that many failed attempts. It doubles from one minute, up to 30 minutes.
Duration backoff_after(int64_t tries);

// Parses what a pager returned with its ok. A malformed answer gives the default receipt, because any ok
// means that the page was taken.
PageReceipt parse_receipt(const Value& answer);

// Replaces each absolute path and file: URL with "[path]". Pages leave the deployment, so they must not show
// paths, but an alert often quotes an error that names a file.
std::string without_paths(std::string_view sentence);

}  // namespace rehome
