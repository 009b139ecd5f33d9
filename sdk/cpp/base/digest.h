// SHA-256, what is built on it, and random bytes.
#pragma once

#include <array>
#include <compare>
#include <memory>
#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

struct evp_md_ctx_st;

namespace rehome {

struct Digest {
  static constexpr size_t size = 32;
  std::array<char, size> raw{};

  static Result<Digest> parse(std::string_view hex);
  std::string str() const;
  std::string_view bytes() const { return {raw.data(), raw.size()}; }
  auto operator<=>(const Digest&) const = default;
};

class Sha256 {
 public:
  Sha256();
  Sha256& update(std::string_view bytes);
  // Leaves the hasher ready for the next message.
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

Digest sha256(std::string_view bytes);
Digest hmac_sha256(std::string_view key, std::string_view message);
Digest hkdf_sha256(std::string_view secret, std::string_view salt, std::string_view info);
bool equal_in_constant_time(std::string_view a, std::string_view b);

std::string random_bytes(size_t count);
// Twice `count` characters.
std::string random_hex(size_t count);

// Ends the process unless an OpenSSL call succeeded that can fail only through a bug or a lack of memory.
void require_crypto(bool succeeded);

}  // namespace rehome
