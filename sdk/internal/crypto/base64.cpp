#include "sdk/internal/crypto/base64.h"

#include "sdk/internal/crypto/bits.h"

namespace rehome {
namespace {

constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

}  // namespace

std::string to_base64(std::string_view bytes) { return spell(split_bits(bytes, 6), alphabet); }

std::optional<std::string> from_base64(std::string_view written) {
  const std::optional<std::string> values = unspell(written, alphabet);
  return values ? join_bits(*values, 6) : std::nullopt;
}

}  // namespace rehome
