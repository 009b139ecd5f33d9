// Mails each page through an SMTP server.
#include <unistd.h>

#include <array>

#include "plugins/lib/pager/pager.h"
#include "plugins/lib/pager/text.h"
#include "plugins/pagers/pager-smtp/mail.h"
#include "plugins/pagers/pager-smtp/session.h"

namespace rehome::pager {
namespace {

using Security = MailServer::Security;

constexpr std::string_view keys = R"(
  "host": {"type": "string"},
  "port": {"type": "integer", "minimum": 1, "maximum": 65535},
  "tls": {"enum": ["starttls", "implicit", "none"]},
  "from": {"type": "string"},
  "to": {"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1, "maxItems": 100},
  "username": {"type": "string", "minLength": 1},
  "password": {"type": "string", "minLength": 1},
  "allow_cleartext_login": {"type": "boolean"},
  "helo": {"type": "string", "pattern": "^[A-Za-z0-9.-]+$"})";

struct Mode {
  Security security;
  uint16_t default_port;
};

Mode mode_named(std::string_view name) {
  if (name == "implicit") return {Security::implicit, 465};
  if (name == "none") return {Security::none, 25};
  return {Security::starttls, 587};
}

// Returns the machine's name if it is fully qualified, since strict relays refuse any other, or else nothing.
std::string qualified_machine_name() {
  std::array<char, 256> buffer{};
  if (::gethostname(buffer.data(), buffer.size() - 1) != 0 || !is_alphanumeric(buffer.data(), ".-"))
    return "";
  const std::string name = ascii_lower(buffer.data());
  const size_t dot = name.rfind('.');
  const std::string top = dot == std::string::npos ? "" : name.substr(dot + 1);
  const bool is_private =
      top == "local" || top == "localdomain" || top == "localhost" || top == "internal" || top == "lan";
  return top.empty() || is_private || parse_digits(top) ? "" : name;
}

MailServer server_in(const Config& config) {
  const Mode mode = mode_named(config.text("tls"));
  MailServer server{.security = mode.security,
                    .origin = {mode.security == Security::implicit, config.text("host"),
                               static_cast<uint16_t>(config.number("port", mode.default_port))},
                    .ca_file = CaFile(config, mode.security != Security::none),
                    .helo = config.text("helo", qualified_machine_name()),
                    .login = Login::from(config)};
  if (!http::is_host(server.origin.host))
    throw invalid("`host` must be a name or an IP address; a port goes in `port`");
  if (server.login && mode.security == Security::none && !config.flag("allow_cleartext_login"))
    throw invalid(
        "with `tls: none` anyone on the way can read the password; use TLS, or set `allow_cleartext_login`");
  return server;
}

Envelope envelope_in(const Config& config) {
  Envelope envelope{config.text("from"), config.texts("to")};
  if (!Envelope::is_address(envelope.from))
    throw invalid("`from` must be a bare address, such as rehome@example.com");
  if (!std::all_of(envelope.to.begin(), envelope.to.end(), Envelope::is_address))
    throw invalid("`to` must be a bare address such as oncall@example.com, or a list of them");
  return envelope;
}

// How long a page is retried for a deferred recipient. Greylisting ends sooner.
constexpr Duration retry_window = 10min;

class Smtp : public Pager {
 public:
  explicit Smtp(const Config& config) : server_(server_in(config)), envelope_(envelope_in(config)) {}

  // One bad address must not keep a page from the other recipients, nor have them mailed again for ever. So
  // only a deferred recipient (4xx) causes a retry, and only within retry_window.
  Receipt send(const Page& page, const Attempt& attempt) const override {
    Session session(server_, attempt);
    session.mail_from(envelope_.from);
    std::vector<Problem> objections;
    for (const std::string& address : envelope_.to) {
      if (std::optional<Problem> objection = session.add_recipient(address)) objections.push_back(*objection);
    }
    const bool has_recipient = objections.size() < envelope_.to.size();
    if (has_recipient) session.finish(mail_of(page, envelope_));
    Receipt receipt;
    for (Problem& objection : objections) {
      if (!has_recipient || (objection.outcome == REHOME_WAIT && Time::now() < page.time + retry_window))
        throw std::move(objection);
      receipt.warning.append(receipt.warning.empty() ? "" : "; ")
          .append(objection.reason + " (" + objection.cause + ")");
    }
    return receipt;
  }

 private:
  MailServer server_;
  Envelope envelope_;
};

sdk::Plugin describe() { return plugin_of<Smtp>("pager-smtp", {keys}, R"(["host", "from", "to"])"); }

}  // namespace
}  // namespace rehome::pager

REHOME_EXPORT_PLUGIN(rehome::pager::describe)
