// Publishes each page to a topic of an ntfy server.
#include "plugins/lib/pager/endpoint.h"
#include "plugins/lib/pager/pager.h"
#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

constexpr std::string_view keys = R"(
  "topic": {"type": "string", "pattern": "^[A-Za-z0-9_-]{1,64}$"},
  "priority": {
    "type": "object",
    "additionalProperties": false,
    "properties": {
      "incident": {"type": "integer", "minimum": 1, "maximum": 5},
      "warning": {"type": "integer", "minimum": 1, "maximum": 5},
      "resolved": {"type": "integer", "minimum": 1, "maximum": 5}
    }
  })";

// With no login, the topic is the only secret.
constexpr size_t shortest_public_topic = 20;
constexpr size_t longest_title = 250;
// A message that fills ntfy's 4,096 bytes becomes an attachment.
constexpr size_t longest_message = 4095;

struct Style {
  int64_t priority;
  const char* tag;  // Shown as the emoji of that name.
};

class Ntfy : public Pager {
 public:
  explicit Ntfy(const Config& config)
      : endpoint_(config, "https://ntfy.sh", config.text("topic")),
        incident_{config.section("priority").number("incident", 5), "rotating_light"},
        warning_{config.section("priority").number("warning", 3), "warning"},
        resolved_{config.section("priority").number("resolved", 2), "white_check_mark"} {
    const bool is_public = !config.has("url") && !config.has("token") && !config.has("username");
    if (is_public && config.text("topic").size() < shortest_public_topic) {
      throw invalid("anyone who guesses the `topic` can read the pages on ntfy.sh; give it " +
                    std::to_string(shortest_public_topic) + " random characters or more, or log in");
    }
  }

  Receipt send(const Page& page, const Attempt& attempt) const override {
    const Style& style = style_of(page);
    endpoint_.post(shorten_above_last_line(page.body, longest_message), attempt,
                   {{"Content-Type", "text/plain; charset=utf-8"},
                    {"X-Title", header_text(shorten(page.headline(), longest_title), " ")},
                    {"X-Priority", std::to_string(style.priority)},
                    {"X-Tags", style.tag}});
    return {};
  }

 private:
  const Style& style_of(const Page& page) const {
    if (page.kind == Page::Kind::resolved) return resolved_;
    return page.kind == Page::Kind::warning ? warning_ : incident_;
  }

  Endpoint endpoint_;
  Style incident_;
  Style warning_;
  Style resolved_;
};

sdk::Plugin describe() {
  return plugin_of<Ntfy>("pager-ntfy", {Endpoint::keys, Endpoint::account_keys, keys}, R"(["topic"])");
}

}  // namespace
}  // namespace rehome::pager

REHOME_EXPORT_PLUGIN(rehome::pager::describe)
