// Logins from the page. A login is a signed cookie, so the store holds only those that were ended early.
//
// A browser sends a cookie to every port of a host, and so to the apps beside the console, and it sends one
// with a request that another site has forged. So the cookie counts only with its proof, a keyed hash that
// the page keeps where only its own origin can read it, and sends in a header. The proof counts only with the
// cookie, which no script can read.
#pragma once

#include "core/tools/console/exchange.h"
#include "core/tools/console/tokens.h"

namespace rehome::console {

class Sessions {
 public:
  static constexpr Duration lifetime = 12h;

  // It borrows both.
  Sessions(Context& context, const Key& key) : context_(context), key_(key) {}

  // For the operator whose token the request has.
  Reply begin(const TokenName& name, const RequestHead& head) const;
  // Ends the request's session on every console, and has the browser drop its cookie.
  Result<Reply> end(const RequestHead& head) const;
  // As Tokens::operator_with. A session ends with the token that began it.
  Result<std::optional<TokenName>> operator_of(const RequestHead& head) const;

 private:
  void forget_expired_logouts() const;
  std::string proof_of(std::string_view cookie) const;
  std::string mark_of(const Digest& token_hash) const;

  Context& context_;
  const Key& key_;
};

}  // namespace rehome::console
