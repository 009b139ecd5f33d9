#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plugins/lib/pager/connection.h"

namespace rehome::pager {

struct MailServer {
  enum class Security { starttls, implicit, none };

  Security security = Security::starttls;
  Address address;
  Trust trust;
  std::string helo;  // Empty: the address that the connection comes from.
  std::optional<Login> login;
};

// The client's side of SMTP, for one mail.
class Session {
 public:
  // Connects and logs in. Throws rather than go on with less security than `server` asks for.
  Session(const MailServer& server, const Deadline& deadline);

  void mail_from(const std::string& address);
  // Gives the server's objection, if it has one. The mail can still go to the others.
  std::optional<Problem> add_recipient(const std::string& address);
  // Sends a mail whose lines end in CR LF, and takes leave.
  void finish(std::string_view mail);

 private:
  struct Reply {
    // Nothing if the code's first digit is `wanted`. `step` names what the server was asked to take.
    std::optional<Problem> objection(std::string_view step, size_t wanted) const;
    void require(std::string_view step, size_t wanted = 2) const;

    size_t code = 0;
    std::vector<std::string> lines;
  };

  Reply read_reply();
  Reply ask(const std::string& command);
  Reply tell_secret(const std::string& command, const std::string& secret);
  void greet(const std::string& name);
  bool offers(std::string_view extension, std::string_view option = "") const;
  void log_in(const Login& login);

  Connection connection_;
  std::vector<std::string> extensions_;
};

}  // namespace rehome::pager
