#include "plugins/pagers/pager-smtp/session.h"

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

// What RFC 5321 has a client without a domain name call itself.
std::string address_literal(const std::string& address) {
  return (address.find(':') == std::string::npos ? "[" : "[IPv6:") + address + "]";
}

}  // namespace

std::optional<Problem> Session::Reply::objection(std::string_view step, size_t wanted) const {
  if (code / 100 == wanted) return std::nullopt;
  const std::string reason = "the mail server answered " + std::to_string(code) + " to " + std::string(step);
  std::string said;
  for (const std::string& line : lines) said.append(said.empty() ? "" : " ").append(clean_line(line));
  if (code == 530 || code == 534 || code == 535) return forbidden(reason + "; check the credentials", said);
  return code >= 500 ? invalid(reason, said) : unavailable(reason, said);
}

void Session::Reply::require(std::string_view step, size_t wanted) const {
  if (std::optional<Problem> problem = objection(step, wanted)) throw std::move(*problem);
}

Session::Session(const MailServer& server, const Deadline& deadline) : connection_(server.address, deadline) {
  if (server.security == MailServer::Security::implicit) connection_.start_tls(server.trust);
  read_reply().require("the connection");
  const std::string name = server.helo.empty() ? address_literal(connection_.local_address()) : server.helo;
  greet(name);
  if (server.security == MailServer::Security::starttls) {
    if (!offers("starttls")) throw forbidden("the mail server does not offer STARTTLS, so nothing was sent");
    ask("STARTTLS").require("STARTTLS");
    connection_.start_tls(server.trust);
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
  connection_.write(replaced(mail, "\n.", "\n..") + ".\r\n");
  awaiting_answer([&] { return read_reply(); }).require("the mail");
  try {
    connection_.write("QUIT\r\n");
  } catch (const Problem&) {
    // The server has the mail, and to fail now would send it twice.
  }
}

Session::Reply Session::read_reply() {
  Reply reply;
  while (true) {
    const std::string line = connection_.read_line();
    reply.code = parse_number(line.substr(0, 3)).value_or(0);
    if (reply.code < 200) throw unavailable("the mail server's answer is not SMTP");
    reply.lines.push_back(line.size() > 4 ? line.substr(4) : "");
    if (line.size() == 3 || line[3] != '-') return reply;
  }
}

Session::Reply Session::ask(const std::string& command) {
  connection_.write(command + "\r\n");
  return read_reply();
}

// A server may quote a line that it refuses, and the host cannot recognise a secret in base64.
Session::Reply Session::tell_secret(const std::string& command, const std::string& secret) {
  Reply reply = ask(command + base64(secret));
  for (std::string& line : reply.lines) line = replaced(line, base64(secret), "[redacted]");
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
    const std::string words = replaced(lower_case(line), "=", " ") + " ";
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
