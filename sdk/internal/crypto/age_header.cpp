#include "sdk/internal/crypto/age_header.h"

#include <algorithm>

#include "sdk/cpp/base/digest.h"
#include "sdk/internal/crypto/base64.h"

namespace rehome::age {
namespace {

constexpr std::string_view version_line = "age-encryption.org/v1\n";
constexpr std::string_view stanza_mark = "-> ";
constexpr std::string_view mac_mark = "---";
constexpr size_t columns = 64;
// Room for several hundred recipients, each of which costs a reader a key exchange.
constexpr size_t header_limit = size_t{64} << 10U;

Result<std::string_view> take_line(std::string_view& rest) {
  const size_t end = rest.find('\n');
  if (end == std::string_view::npos) return damaged_header();
  const std::string_view line = rest.substr(0, end);
  rest.remove_prefix(end + 1);
  return line;
}

Result<std::string> decoded(std::string_view written) {
  std::optional<std::string> bytes = from_base64(written);
  if (!bytes) return damaged_header();
  return std::move(*bytes);
}

bool is_argument(std::string_view word) {
  return !word.empty() && std::all_of(word.begin(), word.end(), [](char c) { return c > ' ' && c <= '~'; });
}

Result<Stanza> take_stanza(std::string_view& rest) {
  Stanza stanza;
  const std::string_view first = TRY(take_line(rest));
  for (const std::string_view word : split(first.substr(stanza_mark.size()), ' ')) {
    if (!is_argument(word)) return damaged_header();
    stanza.arguments.emplace_back(word);
  }
  while (true) {
    const std::string_view line = TRY(take_line(rest));
    if (line.size() > columns) return damaged_header();
    stanza.body += TRY(decoded(line));
    if (line.size() < columns) return stanza;
  }
}

}  // namespace

Failure damaged_header() { return failure(Code::corrupt, "its age header is damaged"); }

std::string begin_header(const std::vector<Stanza>& stanzas) {
  std::string header(version_line);
  for (const Stanza& stanza : stanzas) {
    header += text("{}{}\n", stanza_mark, join(stanza.arguments, " "));
    const std::string body = to_base64(stanza.body);
    for (size_t at = 0; at <= body.size(); at += columns) header += body.substr(at, columns) + '\n';
  }
  return header.append(mac_mark);
}

std::string end_header(std::string_view mac) { return text(" {}\n", to_base64(mac)); }

Result<Header> parse_header(std::string_view file) {
  if (!file.starts_with(version_line)) return failure(Code::corrupt, "it is damaged, or not an age v1 file");
  const std::string_view window = file.substr(0, header_limit);
  std::string_view rest = window.substr(version_line.size());
  Header header;
  while (rest.starts_with(stanza_mark)) header.stanzas.push_back(TRY(take_stanza(rest)));
  if (header.stanzas.empty() || !rest.starts_with(mac_mark)) return damaged_header();

  rest.remove_prefix(mac_mark.size());
  header.covered = file.substr(0, window.size() - rest.size());
  const std::string_view mac = TRY(take_line(rest));
  if (!mac.starts_with(' ')) return damaged_header();
  header.mac = TRY(decoded(mac.substr(1)));
  if (header.mac.size() != Digest::size) return damaged_header();
  header.payload = file.substr(window.size() - rest.size());
  return header;
}

}  // namespace rehome::age
