// Posts alerts to Prometheus's Alertmanager. That holds them only in memory, so each is sent again and again.
#include <atomic>

#include "plugins/lib/pager/endpoint.h"
#include "plugins/lib/pager/pager.h"
#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

constexpr std::string_view keys = R"(
  "labels": {"type": "object", "additionalProperties": {"type": "string", "minLength": 1}},
  "repeat": {"type": "string"},
  "warning_lifetime": {"type": "string"})";

// An alert resolves itself at its end time. If that were near, an agent's death would look like a recovery.
constexpr Duration incident_lifetime = std::chrono::days(30);
constexpr Duration resolved_repeats_for = 5min;
constexpr size_t longest_summary = 1024;
constexpr size_t longest_description = size_t{16} << 10U;

// The labels are the alert's identity, so they hold nothing that its resolved page may say differently.
Strings own_labels_of(const Page& page) {
  return {{"alertname", "rehome-" + page.rule},
          {"severity", page.kind == Page::Kind::warning ? "warning" : "critical"},
          {"host", page.host},
          {"move", page.move},
          {"rule", page.rule},
          {"key", page.key}};
}

Strings labels_in(const Config& config) {
  Strings labels;
  for (const auto& [name, value] : config.pairs("labels")) {
    if (!is_alphanumeric(name, "_") || parse_digits(name.substr(0, 1)))
      throw invalid("a name under `labels` must be letters, digits and _, and not begin with a digit");
    if (own_labels_of({}).contains(name))
      throw invalid("`labels` may not set " + name + ", which each page sets");
    labels[name] = sanitize(value);
  }
  return labels;
}

// When an alert ends, and until when it is sent again.
struct Lifetime {
  Time ends;
  Time last_repeat;
};

class Alertmanager : public Pager {
 public:
  explicit Alertmanager(const Config& config)
      : endpoint_(config, "", "api/v2/alerts"),
        labels_(labels_in(config)),
        repeat_(config.duration("repeat", 1min)),
        warning_lifetime_(config.duration("warning_lifetime", 1h)) {}

  Receipt send(const Page& page, const Attempt& attempt) const override {
    const Time sent_at = Time::now();
    const Lifetime life = lifetime_of(page, sent_at);
    if (page.kind == Page::Kind::resolved) {
      resolve(page, life.ends, attempt);
    } else {
      post(page, life.ends, attempt);
    }
    if (sent_at + repeat_ > life.last_repeat) return {};
    return {.repeat_after = repeat_};
  }

 private:
  // Returns the server's time, rounded down to the second.
  std::optional<Time> post(const Page& page, Time ends, const Attempt& attempt) const {
    const std::optional<Time> date = endpoint_.post("[" + to_json(alert_of(page, ends)) + "]", attempt);
    if (date) clock_lead_ = Time::now() - *date;
    return date;
  }

  // Alertmanager takes an end that is in the future by its own clock for an alert that still fires, and
  // then keeps the later end that it already has. So the end must be one that its clock has passed.
  void resolve(const Page& page, Time ended, const Attempt& attempt) const {
    const Time sent_at = Time::now();
    const Time ends = std::min(ended, sent_at - clock_lead_.load());
    const std::optional<Time> date = post(page, ends, attempt);
    const Duration round_trip = Time::now() - sent_at;
    if (date && ends >= *date - round_trip) post(page, std::min(ends, *date), attempt);
  }

  Lifetime lifetime_of(const Page& page, Time sent_at) const {
    if (page.kind == Page::Kind::incident) return {sent_at + incident_lifetime, Time{INT64_MAX}};
    if (page.kind == Page::Kind::resolved) return {page.time, page.time + resolved_repeats_for};
    // An alert that has ended notifies nobody, so a warning that was held up still gets a while to be heard.
    const Duration least = warning_lifetime_ / 4;
    const Time due = page.time + warning_lifetime_;
    return {std::max(due, sent_at + least), due - least};
  }

  Value alert_of(const Page& page, Time ends) const {
    Strings labels = labels_;
    for (const auto& [name, value] : own_labels_of(page)) {
      if (!value.empty()) labels[name] = value;
    }
    const Strings annotations{{"summary", shorten(page.subject, longest_summary)},
                              {"description", shorten_above_last_line(page.body, longest_description)},
                              {"box", page.box}};
    // Alertmanager keeps the earliest start that it has heard of, so a resolved page need not know it.
    Value alert = encode(Strings{{"startsAt", std::min(page.time, ends).str()}, {"endsAt", ends.str()}});
    alert.add("labels", encode(labels));
    alert.add("annotations", encode(annotations));
    return alert;
  }

  Endpoint endpoint_;
  Strings labels_;
  Duration repeat_;
  Duration warning_lifetime_;
  // The most by which this box's clock can be ahead of the server's, going by the last answer.
  mutable std::atomic<Duration> clock_lead_ = 0ms;
};

sdk::Plugin describe() {
  return plugin_of<Alertmanager>("pager-alertmanager", {Endpoint::keys, Endpoint::account_keys, keys},
                                 R"(["url"])");
}

}  // namespace
}  // namespace rehome::pager

REHOME_EXPORT_PLUGIN(rehome::pager::describe)
