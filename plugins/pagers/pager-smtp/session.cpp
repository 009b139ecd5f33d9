#include "plugins/pagers/pager-smtp/session.h"

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

constexpr size_t most_received = size_t{64} << 10U;

http::Trust trust_for(const MailServer& server, const Attempt& attempt) {
  if (server.security == MailServer::Security::none) return {};
  http::Trust trust = attempt.require(http::Trust::load(server.ca_file.checked_path()));
  trust.needs_alt_name = true;
  return trust;
}

// Returns the name that RFC 5321 prescribes for a client without a domain name.
std::string address_literal(const std::string& address) {
  return (address.find(':') == std::string::npos ? "[" : "[IPv6:") + address + "]";
}

}  // namespace

std::optional<Problem> Session::Reply::objection(std::string_view step, int64_t wanted) const {
  if (code / 100 == wanted) return std::nullopt;
  const std::string reason = "the mail server answered " + std::to_string(code) + " to " + std::string(step);
  std::string said;
  for (const std::string& line : lines) said.append(said.empty() ? "" : " ").append(sanitize_line(line));
  if (code == 530 || code == 534 || code == 535) return forbidden(reason + "; check the credentials", said);
  return code >= 500 ? invalid(reason, said) : unavailable(reason, said);
}

void Session::Reply::require(std::string_view step, int64_t wanted) const {
  if (std::optional<Problem> problem = objection(step, wanted)) throw std::move(*problem);
}

Session::Session(const MailServer& server, const Attempt& attempt)
    : attempt_(attempt),
      trust_(trust_for(server, attempt)),
      stream_(attempt.require(http::Stream::open(server.origin, trust_, attempt.timeouts()))) {
  read_reply().require("the connection");
  const std::string name = server.helo.empty() ? address_literal(stream_.local_address()) : server.helo;
  greet(name);
  if (server.security == MailServer::Security::starttls) {
    if (!offers("starttls")) throw forbidden("the mail server does not offer STARTTLS, so nothing was sent");
    ask("STARTTLS").require("STARTTLS");
    // Anyone on the path could have written these bytes, and they would pass for the verified server's reply.
    if (!unread_.empty()) throw forbidden("the service sent more in the clear when TLS was to begin");
    attempt_.require(stream_.start_tls(trust_));
    greet(name);
  }
  if (server.login) log_in(*server.login);
}

void Session::mail_from(const std::string& address) {
  ask("MAIL FROM:<" + address + ">").require("the sender");
}

std::optional<Problem> Session::add_recipient(const std::string& address) {
  return ask("RCPT TO:<" + address + ">").objection("the recipient " + address, 2);
}

void Session::finish(std::string_view mail) {
  ask("DATA").require("DATA", 3);
  // A dot alone on a line ends the mail, so one that begins a line is doubled.
  attempt_.require(stream_.send(replace_all(std::string(mail), "\n.", "\n..") + ".\r\n"));
  Reply reply;
  try {
    reply = read_reply();
  } catch (const Problem& problem) {
    throw after_sending(problem);
  }
  reply.require("the mail");
  // The server has the mail, and to fail now would send it twice.
  static_cast<void>(stream_.send("QUIT\r\n"));
}

std::string Session::read_line() {
  while (unread_.find('\n') == std::string::npos) {
    const std::string bytes = attempt_.require(stream_.receive());
    if (bytes.empty()) throw attempt_.problem_of({http::Fault::Kind::closed});
    received_ += bytes.size();
    if (received_ > most_received) throw attempt_.problem_of({http::Fault::Kind::too_large});
    unread_ += bytes;
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

Session::Reply Session::read_reply() {
  Reply reply;
  while (true) {
    const std::string line = read_line();
    reply.code = parse_digits(line.substr(0, 3)).value_or(0);
    if (reply.code < 200) throw unavailable("the mail server's answer is not SMTP");
    reply.lines.push_back(line.size() > 4 ? line.substr(4) : "");
    if (line.size() == 3 || line[3] != '-') return reply;
  }
}

Session::Reply Session::ask(const std::string& command) {
  attempt_.require(stream_.send(command + "\r\n"));
  return read_reply();
}

// A server may quote a line that it refuses, and the host cannot recognise a secret in base64.
Session::Reply Session::tell_secret(const std::string& command, const std::string& secret) {
  Reply reply = ask(command + padded_base64(secret));
  for (std::string& line : reply.lines) line = replace_all(line, padded_base64(secret), "[redacted]");
  return reply;
}

void Session::greet(const std::string& name) {
  const Reply reply = ask("EHLO " + name);
  reply.require("EHLO");
  extensions_.assign(reply.lines.begin() + 1, reply.lines.end());
}

bool Session::offers(std::string_view extension, std::string_view option) const {
  for (const std::string& line : extensions_) {
    // Some servers write AUTH=LOGIN.
    const std::string words = replace_all(ascii_lower(line), "=", " ") + " ";
    if (!words.starts_with(std::string(extension) + " ")) continue;
    if (option.empty() || words.find(" " + std::string(option) + " ") != std::string::npos) return true;
  }
  return false;
}

void Session::log_in(const Login& login) {
  if (offers("auth", "plain"))
    return tell_secret("AUTH PLAIN ", '\0' + login.username + '\0' + login.password).require("the login");
  if (!offers("auth", "login")) throw invalid("the mail server offers neither AUTH PLAIN nor AUTH LOGIN");
  ask("AUTH LOGIN").require("the login", 3);
  tell_secret("", login.username).require("the login", 3);
  tell_secret("", login.password).require("the login");
}

}  // namespace rehome::pager
