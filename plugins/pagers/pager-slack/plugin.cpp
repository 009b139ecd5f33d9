// Posts each page to a Slack incoming webhook, as plain text that mentions nobody.
#include "plugins/lib/pager/endpoint.h"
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
    if (text[i] == '@' && (i == 0 || !is_alphanumeric(text.substr(i - 1, 1)))) safe += "\u2060";
  }
  return replace_all(replace_all(replace_all(safe, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

// The text is shortened before it is escaped, so that no escape is split. That is repeated until the escaped
// text fits.
std::string message_of(const Page& page) {
  const std::string headline = shorten(page.headline(), longest_headline) + "\n";
  for (size_t room = longest_message - headline.size();; room -= room / 8) {
    std::string message = escaped(headline + shorten_above_last_line(page.body, room));
    if (message.size() <= longest_message) return message;
  }
}

struct Message {
  std::string text;
  bool mrkdwn = false;
  std::string parse = "none";
  bool link_names = false;
  bool unfurl_links = false;
  bool unfurl_media = false;
  REHOME_FIELDS(text, mrkdwn, parse, link_names, unfurl_links, unfurl_media)
};

class Slack : public Pager {
 public:
  explicit Slack(const Config& config) : endpoint_(config) {}

  Receipt send(const Page& page, const Attempt& attempt) const override {
    endpoint_.post(to_json(encode(Message{message_of(page)})), attempt);
    return {};
  }

 private:
  Endpoint endpoint_;
};

sdk::Plugin describe() { return plugin_of<Slack>("pager-slack", {Endpoint::keys}, R"(["url"])"); }

}  // namespace
}  // namespace rehome::pager

REHOME_EXPORT_PLUGIN(rehome::pager::describe)
