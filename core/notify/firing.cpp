#include "core/notify/firing.h"

#include <algorithm>

namespace rehome {
namespace {

// Bounds on what a pager may ask for, so that a wrong number neither silences it nor floods its service.
constexpr Duration longest_hold = 24h;
constexpr Duration shortest_repeat = 100ms;

// Returns whether the clock has been set back since the last attempt. The times in `delivery` could then be
// far in the future, so callers ignore them.
bool clock_went_back(const Delivery& delivery, Time now) {
  return delivery.tried_at && now + 1min < *delivery.tried_at;
}

Duration default_wait(const Delivery& delivery) {
  if (!delivery.receipt) return backoff_after(delivery.tries);
  return std::clamp(delivery.receipt->repeat_after.value_or(0ms), shortest_repeat, longest_hold);
}

constexpr std::string_view before_path = " \t([{'\"`=,";
constexpr std::string_view after_path = ",;:.)]}'\"`";

bool path_begins_at(std::string_view sentence, size_t at) {
  const std::string_view rest = sentence.substr(at);
  return (at == 0 || before_path.find(sentence[at - 1]) != std::string_view::npos) &&
         (rest.starts_with('/') || rest.starts_with("file:/"));
}

// Returns the end of the path that starts at `begin`. A folder's name may have spaces, so the path extends to
// the last word of its clause that has a slash, unless another path begins first.
size_t end_of_path(std::string_view sentence, size_t begin) {
  const auto is_punctuation = [&](size_t at) {
    return after_path.find(sentence[at]) != std::string_view::npos;
  };
  size_t end = begin;
  for (size_t word = begin; word < sentence.size();) {
    const size_t first = std::min(sentence.find_first_not_of(before_path, word), sentence.size());
    if (word != begin && path_begins_at(sentence, first)) break;
    const size_t word_end = std::min(sentence.find(' ', word), sentence.size());
    if (sentence.find('/', word) < word_end) end = word_end;
    if (sentence[word_end - 1] != ')' && is_punctuation(word_end - 1)) break;
    word = word_end + 1;
  }
  while (is_punctuation(end - 1)) --end;
  return end;
}

}  // namespace

Duration backoff_after(int64_t tries) {
  constexpr int64_t most_doublings = 5;
  return std::min<Duration>(30min, 1min * (int64_t{1} << std::clamp<int64_t>(tries - 1, 0, most_doublings)));
}

PageReceipt parse_receipt(const Value& answer) { return decode<PageReceipt>(answer).value_or(PageReceipt()); }

bool Delivery::is_due(Time now) const {
  return next_attempt && (!tried_at || *next_attempt <= now || clock_went_back(*this, now));
}

bool Delivery::is_held(Time now) const {
  return held_until && now < *held_until && !clock_went_back(*this, now);
}

void Delivery::begin_try(Time now) {
  if (!receipt) ++tries;
  tried_at = now;
  next_attempt = now + default_wait(*this);
  held_until.reset();
}

void Delivery::end_try(const Result<PageReceipt>& answer, Time now) {
  reason = answer ? "" : answer.error().reason;
  if (answer) receipt = *answer;
  next_attempt = now + default_wait(*this);
  if (answer && (answer->skipped || !answer->repeat_after)) next_attempt.reset();
  if (answer || answer.error().retry_after_ms <= 0) return;
  held_until = now + std::min(longest_hold, Duration(answer.error().retry_after_ms));
  next_attempt = std::max(next_attempt, held_until);
}

Firing Firing::of(const InstanceAlert& raised, const BoxName& box, Time now) {
  const Alert& alert = raised.alert;
  // The rule and the move may come from a plugin, and they become part of a file name, so validate them.
  const std::string rule = parse_label(alert.rule, "rule").value_or("unnamed");
  const std::string move = parse_label(raised.move, "move").value_or("");
  const std::string command =
      alert.command.empty() ? text("rehome move status {}", raised.host) : alert.command;
  const std::string occasion = alert.occasion != 0 ? text("/{}", alert.occasion) : "";
  const std::string subject = without_paths(alert.subject);
  const std::string where = subject != alert.subject ? text(" The log of box {} has the path.", box) : "";
  return {.page = {.level = alert.level.value_or(PageLevel::incident),
                   .subject = text("{}: {}", raised.host, subject),
                   .body = text("{}.{}\n\n{}", subject, where, command),
                   .host = raised.host,
                   .move = move,
                   .box = box,
                   .rule = rule,
                   .time = now,
                   .key = text("{}/{}/{}{}", raised.host, move, rule, occasion)},
          .occasion = alert.occasion};
}

Path Firing::file() const {
  return text("{}/{}.{}{}.json", page.host, page.move.empty() ? "none" : page.move, page.rule,
              occasion != 0 ? text(".{}", occasion) : "");
}

Page Firing::page_for(const Delivery& delivery) const {
  if (delivery.firing || !resolved_at) return page;
  Page resolved = page;
  resolved.firing = false;
  resolved.time = *resolved_at;
  resolved.body = text("This has ended. It was paged at {}: {}", page.time, page.body);
  return resolved;
}

bool Firing::is_untaken() const {
  return std::ranges::all_of(deliveries, [](const Delivery& delivery) {
    return delivery.firing && (delivery.receipt ? delivery.receipt->skipped : !delivery.reason.empty());
  });
}

bool Firing::is_finished() const {
  return !is_open() && std::ranges::none_of(deliveries, [](const Delivery& delivery) {
    return delivery.next_attempt.has_value();
  });
}

void Firing::update_pagers(const std::vector<std::string>& wired, Time now) {
  const auto is_orphan = [&](const Delivery& delivery) {
    return delivery.next_attempt && std::ranges::count(wired, delivery.pager) == 0;
  };
  if (wired.empty() || (std::erase_if(deliveries, is_orphan) == 0 && !deliveries.empty() && !is_open()))
    return;
  for (const std::string& pager : wired) {
    if (std::ranges::count(deliveries, pager, &Delivery::pager) == 0)
      deliveries.push_back({.pager = pager, .next_attempt = now});
  }
}

void Firing::resolve(Time now) {
  if (is_open()) resolved_at = now;
  advance(now);
}

void Firing::advance(Time now) {
  for (Delivery& delivery : deliveries) {
    if (!resolved_at || !delivery.firing || !delivery.receipt || delivery.receipt->skipped) continue;
    delivery = {.pager = delivery.pager,
                .firing = false,
                .tried_at = delivery.held_until ? delivery.tried_at : std::nullopt,
                .next_attempt = now,
                .held_until = delivery.held_until};
  }
}

std::string without_paths(std::string_view sentence) {
  std::string shown;
  for (size_t at = 0; at < sentence.size();) {
    if (path_begins_at(sentence, at)) {
      shown += "[path]";
      at = end_of_path(sentence, at);
    } else {
      shown += sentence[at++];
    }
  }
  return shown;
}

}  // namespace rehome
