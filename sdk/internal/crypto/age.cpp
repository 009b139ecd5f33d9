#include "sdk/internal/crypto/age.h"

#include <algorithm>

#include "sdk/cpp/base/digest.h"
#include "sdk/internal/crypto/ciphers.h"
#include "sdk/internal/crypto/encodings.h"

namespace rehome::age {
namespace {

constexpr size_t file_key_size = 16;
constexpr size_t payload_salt_size = 16;
constexpr size_t chunk_size = size_t{64} << 10U;
constexpr size_t sealed_chunk_size = chunk_size + ChaChaPoly::tag_size;
constexpr const char* x25519_type = "X25519";

ChaChaPoly wrapping_cipher(std::string_view shared, const std::string& ephemeral,
                           std::string_view recipient) {
  return ChaChaPoly(hkdf_sha256(shared, ephemeral + std::string(recipient), "age-encryption.org/v1/X25519"));
}

Stanza wrap(std::string_view file_key, std::string_view recipient) {
  const std::string secret = random_bytes(x25519_key_size);
  const std::string ephemeral = x25519_public_key(secret);
  const std::optional<std::string> shared = x25519_shared_secret(secret, recipient);
  require_crypto(shared.has_value());
  Stanza stanza{{x25519_type, to_base64(ephemeral)}, {}};
  wrapping_cipher(*shared, ephemeral, recipient).seal({}, file_key, stanza.body);
  return stanza;
}

// Returns the file key, or nullopt if the stanza is another recipient's.
Result<std::optional<std::string>> unwrap(const Stanza& stanza, std::string_view secret) {
  if (stanza.arguments.front() != x25519_type) return std::nullopt;
  if (stanza.arguments.size() != 2 || stanza.body.size() != file_key_size + ChaChaPoly::tag_size) {
    return damaged_header();
  }
  const std::optional<std::string> ephemeral = from_base64(stanza.arguments.back());
  if (!ephemeral || ephemeral->size() != x25519_key_size) return damaged_header();
  const std::optional<std::string> shared = x25519_shared_secret(secret, *ephemeral);
  if (!shared) return damaged_header();
  std::string file_key;
  if (!wrapping_cipher(*shared, *ephemeral, x25519_public_key(secret)).open({}, stanza.body, file_key)) {
    return std::nullopt;
  }
  return file_key;
}

Result<std::string> find_file_key(const std::vector<Stanza>& stanzas, std::string_view secret) {
  // The format allows a passphrase stanza only as a file's sole stanza.
  for (const Stanza& stanza : stanzas) {
    if (stanza.arguments.front() == "scrypt") {
      return failure(Code::corrupt, "it was encrypted with a passphrase, and not for this key");
    }
  }
  for (const Stanza& stanza : stanzas) {
    std::optional<std::string> file_key = TRY(unwrap(stanza, secret));
    if (file_key) return std::move(*file_key);
  }
  return failure(Code::corrupt, "it was encrypted for another key; {}", other_key_advice);
}

Digest header_mac(std::string_view file_key, std::string_view covered) {
  return hmac_sha256(hkdf_sha256(file_key, "", "header").bytes(), covered);
}

ChaChaPoly payload_cipher(std::string_view file_key, std::string_view salt) {
  return ChaChaPoly(hkdf_sha256(file_key, salt, "payload"));
}

ChaChaPoly::Nonce chunk_nonce(uint64_t index, bool last) {
  ChaChaPoly::Nonce nonce{};
  nonce.back() = last ? 1 : 0;
  for (size_t at = nonce.size() - 2; index != 0; --at, index >>= 8U)
    nonce[at] = static_cast<unsigned char>(index);
  return nonce;
}

std::string_view take(std::string_view& rest, size_t at_most) {
  const std::string_view taken = rest.substr(0, at_most);
  rest.remove_prefix(taken.size());
  return taken;
}

Result<std::string> open_payload(std::string_view file_key, std::string_view payload) {
  ChaChaPoly cipher = payload_cipher(file_key, take(payload, payload_salt_size));
  std::string plaintext;
  plaintext.reserve(payload.size());
  for (uint64_t index = 0; index == 0 || !payload.empty(); ++index) {
    const std::string_view chunk = take(payload, sealed_chunk_size);
    const bool needless = index > 0 && chunk.size() == ChaChaPoly::tag_size;
    if (needless || !cipher.open(chunk_nonce(index, payload.empty()), chunk, plaintext)) {
      return failure(Code::corrupt, "its content is damaged: altered, cut short or extended");
    }
  }
  return plaintext;
}

constexpr std::string_view version_line = "age-encryption.org/v1\n";
constexpr std::string_view stanza_mark = "-> ";
constexpr std::string_view mac_mark = "---";
constexpr size_t columns = 64;
// Enough for several hundred recipients. The limit matters because each costs a reader a key exchange.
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

std::string encrypt(std::string_view public_key, std::string_view plaintext) {
  const std::string file_key = random_bytes(file_key_size);
  const std::string salt = random_bytes(payload_salt_size);
  std::string file = begin_header({wrap(file_key, public_key)});
  file += end_header(header_mac(file_key, file).bytes()) + salt;
  file.reserve(file.size() + plaintext.size() + (plaintext.size() / chunk_size + 1) * ChaChaPoly::tag_size);

  ChaChaPoly cipher = payload_cipher(file_key, salt);
  for (uint64_t index = 0; index == 0 || !plaintext.empty(); ++index) {
    const std::string_view chunk = take(plaintext, chunk_size);
    cipher.seal(chunk_nonce(index, plaintext.empty()), chunk, file);
  }
  return file;
}

Result<std::string> decrypt(std::string_view secret, std::string_view file) {
  const Header header = TRY(parse_header(file));
  const std::string file_key = TRY(find_file_key(header.stanzas, secret));
  if (!equal_in_constant_time(header_mac(file_key, header.covered).bytes(), header.mac))
    return damaged_header();
  return open_payload(file_key, header.payload);
}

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
