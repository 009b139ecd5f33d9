// Triggers and resolves alerts through PagerDuty's Events API v2.
#include "plugins/lib/pager/endpoint.h"
#include "plugins/lib/pager/json.h"
#include "plugins/lib/pager/pager.h"
#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

constexpr std::string_view keys = R"("routing_key": {"type": "string", "pattern": "^[A-Za-z0-9]{32}$"})";

constexpr size_t longest_key = 255;
constexpr size_t longest_summary = 1024;
constexpr size_t longest_body = size_t{64} << 10U;

// Long keys differ at their ends, so a cut alone would join alerts that have nothing to do with each other.
std::string dedup_key_of(const Page& page) {
  if (page.key.size() <= longest_key) return page.key;
  const std::string mark = "#" + fingerprint(page.key);
  return std::string(first_characters(page.key, longest_key - mark.size())) + mark;
}

Json payload_of(const Page& page) {
  Json details = Json().text("body", cut_above_last_line(page.body, longest_body)).text("box", page.box);
  if (!page.move.empty()) details.text("move", page.move);
  return Json()
      .text("summary", cut(trimmed(page.subject).empty() ? page.key : page.subject, longest_summary))
      .text("source", page.host)
      .text("severity", page.kind == Page::Kind::warning ? "warning" : "critical")
      .text("timestamp", format_time(page.time))
      .text("component", "rehome")
      .text("class", page.rule)
      .object("custom_details", details);
}

class PagerDuty : public Pager {
 public:
  explicit PagerDuty(const Config& config)
      : endpoint_(config, "https://events.pagerduty.com/v2/enqueue"),
        routing_key_(config.text("routing_key")) {}

  Receipt send(const Page& page, const Deadline& deadline) const override {
    Json event = Json()
                     .text("routing_key", routing_key_)
                     .text("event_action", page.is_firing() ? "trigger" : "resolve")
                     .text("dedup_key", dedup_key_of(page));
    if (page.is_firing()) event.object("payload", payload_of(page));
    endpoint_.post(event.str(), deadline);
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
