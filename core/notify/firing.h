// One firing of a rule, and how far it has come with each pager. These are pure functions of time.
#pragma once

#include "sdk/cpp/hooks/observers.h"

namespace rehome {

// A pager gets the firing page, and only after that the resolved one.
struct Delivery {
  std::string pager;
  bool firing = true;  // Which of the two this is about.
  int64_t tries = 0;
  std::optional<Time> tried_at;
  std::optional<Time> next_attempt;  // Of a page that was taken: when the pager wants it again.
  std::optional<Time> held_until;    // The pager has asked for no page at all before this.
  std::optional<PageReceipt> receipt;
  std::string reason;  // Why the last try failed.
  REHOME_FIELDS(pager, firing, tries, tried_at, next_attempt, held_until, receipt, reason)

  bool is_due(Time now) const;
  bool is_held(Time now) const;
  // Counts a try as failed, so that a crash in the middle of it leads to the usual wait.
  void begin_try(Time now);
  void end_try(const Result<PageReceipt>& answer, Time now);
};

struct Firing {
  static constexpr int64_t format = 1;
  Page page;
  int64_t occasion = 0;
  std::optional<Time> resolved_at;
  std::vector<Delivery> deliveries;
  REHOME_FIELDS(page, occasion, resolved_at, deliveries)

  static Firing of(const InstanceAlert& raised, const BoxName& box, Time now);

  // Below the outbox's folder.
  Path file() const;
  Page page_for(const Delivery& delivery) const;
  // An incident whose cause lasts.
  bool is_open() const { return page.level == PageLevel::incident && !resolved_at; }
  // Each pager has been tried, and has refused or skipped it.
  bool is_untaken() const;
  // No pager will hear of it again.
  bool is_finished() const;

  // An open incident goes to every wired pager. Any other page goes to a new one only in place of one that
  // was owed it and is gone.
  void update_pagers(const std::vector<std::string>& wired, Time now);
  void resolve(Time now);
  // Turns to the resolved page for each pager that has taken the firing one.
  void advance(Time now);
};

// The wait after that many failed tries.
Duration backoff_after(int64_t tries);
// Whatever a pager answers with ok, the page is taken.
PageReceipt parse_receipt(const Value& answer);

// Replaces each absolute path and file: URL with "[path]". An alert often quotes an error's reason, and a
// reason names the file that it is about.
std::string without_paths(std::string_view sentence);

}  // namespace rehome
