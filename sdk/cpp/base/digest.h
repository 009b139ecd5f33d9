// SHA-256, HMAC, HKDF and secure random bytes, all from OpenSSL. A program that calls any of these loads
// OpenSSL; app-supervisor must not. The free functions are thread-safe.
#pragma once

#include <array>
#include <compare>
#include <memory>
#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

struct evp_md_ctx_st;

namespace rehome {

// A SHA-256 digest or HMAC. Its text form is 64 lower-case hexadecimal digits.
struct Digest {
  static constexpr size_t size = 32;
  std::array<char, size> raw{};

  static Result<Digest> parse(std::string_view hex);
  std::string str() const;
  std::string_view bytes() const { return {raw.data(), raw.size()}; }
  auto operator<=>(const Digest&) const = default;
};

// Hashes a message piece by piece. Not thread-safe.
class Sha256 {
 public:
  Sha256();
  Sha256& update(std::string_view bytes);
  // Returns the digest, and resets the hasher for the next message.
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

Digest sha256(std::string_view bytes);
Digest hmac_sha256(std::string_view key, std::string_view message);
// Derives a 32-byte key as in RFC 5869.
Digest hkdf_sha256(std::string_view secret, std::string_view salt, std::string_view info);
// Compares secrets. The time that it takes depends only on their lengths.
bool equal_in_constant_time(std::string_view a, std::string_view b);

// Returns `count` cryptographically secure random bytes.
std::string random_bytes(size_t count);
// Returns `count` such bytes in hexadecimal, which is twice as many characters.
std::string random_hex(size_t count);

// Aborts the process unless `succeeded`. Use it for OpenSSL calls that can fail only because of a bug or a
// lack of memory.
void require_crypto(bool succeeded);

}  // namespace rehome
