// The client's side of SMTP, for pager-smtp. The connection and TLS come from libcurl. The commands do not,
// because libcurl's SMTP client does not report which recipients were refused, or why.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plugins/lib/pager/attempt.h"
#include "plugins/lib/pager/config.h"
#include "sdk/cpp/http/stream.h"

namespace rehome::pager {

struct MailServer {
  enum class Security { starttls, implicit, none };

  Security security = Security::starttls;
  http::Origin origin;  // Its `tls` is set for implicit TLS only.
  CaFile ca_file;
  std::string helo;  // If it is empty, the connection's local address is used.
  std::optional<Login> login;
};

// Sends one mail. Every method throws a Problem on failure. It reads at most 64 KiB from the server.
class Session {
 public:
  // Connects and logs in. Throws rather than go on with less security than `server` asks for.
  Session(const MailServer& server, const Attempt& attempt);

  void mail_from(const std::string& address);
  // Returns the server's refusal, if any, instead of throwing it: the mail can still go to other recipients.
  std::optional<Problem> add_recipient(const std::string& address);
  // Sends a mail whose lines end in CR LF, and ends the session.
  void finish(std::string_view mail);

 private:
  struct Reply {
    // Returns nothing if the code's first digit is `wanted`. `step` names the command, for the message.
    std::optional<Problem> objection(std::string_view step, int64_t wanted) const;
    void require(std::string_view step, int64_t wanted = 2) const;

    int64_t code = 0;
    std::vector<std::string> lines;
  };

  std::string read_line();
  Reply read_reply();
  Reply ask(const std::string& command);
  Reply tell_secret(const std::string& command, const std::string& secret);
  void greet(const std::string& name);
  bool offers(std::string_view extension, std::string_view option = "") const;
  void log_in(const Login& login);

  const Attempt& attempt_;
  http::Trust trust_;
  http::Stream stream_;
  std::string unread_;
  size_t received_ = 0;
  std::vector<std::string> extensions_;
};

}  // namespace rehome::pager
