#include "plugins/pagers/pager-smtp/mail.h"

#include <array>
#include <ctime>

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

constexpr size_t longest_subject = 500;
constexpr size_t longest_body = size_t{64} << 10U;

// `text` ends in a line break.
std::string quoted_printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  constexpr size_t longest_line = 75;
  std::string encoded;
  size_t column = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '\n') {
      encoded += "\r\n";
      column = 0;
      continue;
    }
    const bool is_plain = byte == ' ' ? text[i + 1] != '\n' : byte > ' ' && byte <= '~' && byte != '=';
    const std::string piece =
        is_plain ? std::string{text[i]} : std::string{'=', digits[byte / 16], digits[byte % 16]};
    if (column + piece.size() > longest_line) {
      encoded += "=\r\n";
      column = 0;
    }
    encoded += piece;
    column += piece.size();
  }
  return encoded;
}

// Returns the form "Thu, 01 Jan 2026 00:00:00 +0000".
std::string format_mail_date(Time time) {
  const std::time_t seconds = time.unix_ms / 1000;
  std::tm parts{};
  std::array<char, 64> buffer{};
  return {buffer.data(),
          std::strftime(buffer.data(), buffer.size(), "%a, %d %b %Y %T +0000", ::gmtime_r(&seconds, &parts))};
}

}  // namespace

bool Envelope::is_address(std::string_view written) {
  const size_t at = written.find('@');
  return at != std::string_view::npos && written.size() <= 254 &&
         is_alphanumeric(written.substr(0, at), ".!#$%&'*+-/=?^_`{|}~") &&
         is_alphanumeric(written.substr(at + 1), ".-");
}

std::string mail_of(const Page& page, const Envelope& envelope) {
  const std::string domain = envelope.from.substr(envelope.from.find('@'));
  // Every mail about a cause is a reply to a message that is never sent. If the first mail had that id
  // itself, a mailbox would drop it as a duplicate when the cause comes back.
  const std::string thread = "<thread." + fingerprint(page.key) + domain + ">";
  std::string mail;
  const auto header = [&](std::string_view name, std::string_view value) {
    mail.append(name).append(": ").append(value).append("\r\n");
  };
  header("From", "rehome <" + envelope.from + ">");
  header("To", join(envelope.to, ",\r\n "));
  header("Subject", header_text(shorten(page.headline(), longest_subject), "\r\n "));
  header("Date", format_mail_date(page.time));
  header("Message-ID", "<page." + page.id() + domain + ">");
  header("In-Reply-To", thread);
  header("References", thread);
  header("Auto-Submitted", "auto-generated");
  header("MIME-Version", "1.0");
  header("Content-Type", "text/plain; charset=utf-8");
  header("Content-Transfer-Encoding", "quoted-printable");
  return mail + "\r\n" + quoted_printable(shorten_above_last_line(page.body, longest_body) + "\n");
}

}  // namespace rehome::pager
