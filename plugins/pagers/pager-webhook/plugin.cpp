// Posts each page as JSON, signed as Standard Webhooks prescribes.
#include "plugins/lib/pager/endpoint.h"
#include "plugins/lib/pager/pager.h"
#include "plugins/lib/pager/text.h"
#include "sdk/cpp/base/digest.h"

namespace rehome::pager {
namespace {

constexpr std::string_view keys = R"(
  "secret": {"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1})";

// With these, a request stays under the standard's 20 KB even if every byte needs an escape.
constexpr size_t longest_subject = 1024;
constexpr size_t longest_body = 8000;

std::string event_of(const Page& page) {
  Value data = encode(Strings{{"level", page.level()},
                              {"subject", shorten(page.subject, longest_subject)},
                              {"body", shorten_above_last_line(page.body, longest_body)},
                              {"host", page.host},
                              {"move", page.move},
                              {"box", page.box},
                              {"rule", page.rule},
                              {"key", page.key}});
  data.add("firing", encode(page.is_firing()));
  Value event = encode(
      Strings{{"type", page.is_firing() ? "page.firing" : "page.resolved"}, {"timestamp", page.time.str()}});
  event.add("data", std::move(data));
  return to_json(event);
}

std::string key_in(std::string_view secret) {
  constexpr std::string_view prefix = "whsec_";
  const std::optional<std::string> key =
      secret.starts_with(prefix) ? decode_base64(secret.substr(prefix.size())) : std::nullopt;
  if (key && key->size() >= 24 && key->size() <= 64) return *key;
  throw invalid(
      "`secret` must be whsec_ and then 24 to 64 bytes in base64, as from `openssl rand -base64 32`");
}

class Webhook : public Pager {
 public:
  explicit Webhook(const Config& config) : endpoint_(config) {
    for (const std::string& secret : config.texts("secret")) keys_.push_back(key_in(secret));
  }

  Receipt send(const Page& page, const Attempt& attempt) const override {
    const std::string id = "msg_" + page.id();
    const std::string sent_at = std::to_string(Time::now().unix_ms / 1000);
    const std::string event = event_of(page);
    endpoint_.post(event, attempt,
                   {{"webhook-id", id},
                    {"webhook-timestamp", sent_at},
                    {"webhook-signature", signatures_of(id + "." + sent_at + "." + event)}});
    return {};
  }

 private:
  // Signs with every secret, so that the receiver can switch to a new secret at any time.
  std::string signatures_of(std::string_view content) const {
    std::string all;
    for (const std::string& key : keys_)
      all.append(all.empty() ? "v1," : " v1,").append(padded_base64(hmac_sha256(key, content).bytes()));
    return all;
  }

  Endpoint endpoint_;
  std::vector<std::string> keys_;
};

sdk::Plugin describe() {
  return plugin_of<Webhook>("pager-webhook", {Endpoint::keys, keys}, R"(["url", "secret"])");
}

}  // namespace
}  // namespace rehome::pager

REHOME_EXPORT_PLUGIN(rehome::pager::describe)
