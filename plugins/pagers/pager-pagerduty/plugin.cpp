// Triggers and resolves alerts through PagerDuty's Events API v2.
#include "plugins/lib/pager/endpoint.h"
#include "plugins/lib/pager/pager.h"
#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

constexpr std::string_view keys = R"("routing_key": {"type": "string", "pattern": "^[A-Za-z0-9]{32}$"})";

constexpr size_t longest_key = 255;
constexpr size_t longest_summary = 1024;
constexpr size_t longest_body = size_t{64} << 10U;

// Long keys differ at their ends, so merely shortening them would merge unrelated alerts.
std::string dedup_key_of(const Page& page) {
  if (page.key.size() <= longest_key) return page.key;
  const std::string mark = "#" + fingerprint(page.key);
  return std::string(first_characters(page.key, longest_key - mark.size())) + mark;
}

Value payload_of(const Page& page) {
  Strings details{{"body", shorten_above_last_line(page.body, longest_body)}, {"box", page.box}};
  if (!page.move.empty()) details["move"] = page.move;
  Value payload = encode(
      Strings{{"summary", shorten(trim(page.subject).empty() ? page.key : page.subject, longest_summary)},
              {"source", page.host},
              {"severity", page.kind == Page::Kind::warning ? "warning" : "critical"},
              {"timestamp", page.time.str()},
              {"component", "rehome"},
              {"class", page.rule}});
  payload.add("custom_details", encode(details));
  return payload;
}

class PagerDuty : public Pager {
 public:
  explicit PagerDuty(const Config& config)
      : endpoint_(config, "https://events.pagerduty.com/v2/enqueue"),
        routing_key_(config.text("routing_key")) {}

  Receipt send(const Page& page, const Attempt& attempt) const override {
    Value event = encode(Strings{{"routing_key", routing_key_},
                                 {"event_action", page.is_firing() ? "trigger" : "resolve"},
                                 {"dedup_key", dedup_key_of(page)}});
    if (page.is_firing()) event.add("payload", payload_of(page));
    endpoint_.post(to_json(event), attempt);
    return {};
  }

 private:
  Endpoint endpoint_;
  std::string routing_key_;
};

sdk::Plugin describe() {
  return plugin_of<PagerDuty>("pager-pagerduty", {Endpoint::keys, keys}, R"(["routing_key"])");
}

}  // namespace
}  // namespace rehome::pager

REHOME_EXPORT_PLUGIN(rehome::pager::describe)
