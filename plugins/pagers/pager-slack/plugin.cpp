// Posts each page to a Slack incoming webhook, as plain text that mentions nobody.
#include "plugins/lib/pager/endpoint.h"
#include "plugins/lib/pager/json.h"
#include "plugins/lib/pager/pager.h"
#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

constexpr size_t longest_headline = 300;
constexpr size_t longest_message = 4000;

// Slack's mentions and links are written in angle brackets. Services that imitate its webhooks also act on a
// bare @channel, which an invisible word joiner prevents. An @ within a word, as in a command, stays as it
// is.
std::string escaped(std::string_view text) {
  std::string safe;
  for (size_t i = 0; i < text.size(); ++i) {
    safe += text[i];
    if (text[i] == '@' && (i == 0 || !is_word(text.substr(i - 1, 1), ""))) safe += "\u2060";
  }
  return replaced(replaced(replaced(safe, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

// Cutting comes first so that it splits no escape, and is repeated until there is room for them.
std::string message_of(const Page& page) {
  const std::string headline = cut(page.headline(), longest_headline) + "\n";
  for (size_t room = longest_message - headline.size();; room -= room / 8) {
    std::string message = escaped(headline + cut_above_last_line(page.body, room));
    if (message.size() <= longest_message) return message;
  }
}

class Slack : public Pager {
 public:
  explicit Slack(const Config& config) : endpoint_(config) {}

  Receipt send(const Page& page, const Deadline& deadline) const override {
    const Json message = Json()
                             .text("text", message_of(page))
                             .flag("mrkdwn", false)
                             .text("parse", "none")
                             .flag("link_names", false)
                             .flag("unfurl_links", false)
                             .flag("unfurl_media", false);
    endpoint_.post(message.str(), deadline);
    return {};
  }

 private:
  Endpoint endpoint_;
};

sdk::Plugin describe() { return plugin_of<Slack>("pager-slack", {Endpoint::keys}, R"(["url"])"); }

}  // namespace
}  // namespace rehome::pager

REHOME_EXPORT_PLUGIN(rehome::pager::describe)
