// How the console authenticates operators. A command sends a bearer token with each request. The web page
// exchanges a token for a session. See docs/console.md.
//
// Both are checked against the store on every request, so a revocation or a logout applies at once on every
// console.
#pragma once

#include "core/protocol/refusal.h"
#include "core/tools/console/exchange.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/names.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

namespace name_kinds {
struct Token {
  static constexpr const char* noun = "token name";
};
}  // namespace name_kinds
using TokenName = Name<name_kinds::Token>;

// Either `operator` or `member`. It is not a REHOME_ENUM because `operator` cannot be an enumerator.
struct TokenRole {
  bool is_operator = false;

  static Result<TokenRole> parse(std::string_view written);
  std::string str() const { return is_operator ? "operator" : "member"; }
};

struct ListedToken {
  TokenName name;
  std::optional<TokenRole> role;
  std::optional<Time> created_at;
  std::string problem;  // Why the stored token is unusable, in which case it has no role and no time.
  REHOME_FIELDS(name, role, created_at, problem)
};

// Creates, lists, revokes and verifies tokens. Changes are durable when they return ok.
//
// The store holds each token's hash under its name, with a keyed hash that proves that a holder of the
// deployment's key put it there. The token itself carries such a proof too. So a stranger's guess is rejected
// without a read of the store, and only a real operator learns that the store is down.
class Tokens {
 public:
  // `context` must outlive this object.
  Tokens(Context& context, Key key) : context_(context), key_(std::move(key)) {}

  // Returns the new token, which cannot be retrieved later. Refuses a name that is in use.
  Refusable<std::string> create(const TokenName& name, TokenRole role) const;
  Refusable<std::vector<ListedToken>> list() const;
  Refusable<void> revoke(const TokenName& name) const;

  // Returns the token's name if it is a valid operator's token, and nullopt for any other text. It returns an
  // error only for a token that was really issued to an operator.
  Result<std::optional<TokenName>> operator_with(std::string_view token) const;
  // Returns the hash of the token with that name, or nullopt unless there is one and it is an operator's.
  Result<std::optional<Digest>> hash_of_operator(const TokenName& name) const;

 private:
  Context& context_;
  Key key_;
};

}  // namespace rehome

namespace rehome::console {

// Logins from the web page. A session is a signed cookie, so the store has to record only those that were
// ended before they expired.
//
// A browser sends a cookie to every port of a host, and so also to the apps beside the console. It also sends
// it with a request that another site has forged. So the cookie is accepted only together with its proof: a
// keyed hash that the page keeps where only its own origin can read it, and sends in a header. The proof in
// turn is useless without the cookie, which no script can read.
class Sessions {
 public:
  static constexpr Duration lifetime = 12h;

  // Both arguments must outlive this object.
  Sessions(Context& context, const Key& key) : context_(context), key_(key) {}

  // Returns the reply that sets a new session's cookie. The caller must have verified that the request has
  // the token called `name`.
  Reply begin(const TokenName& name, const RequestHead& head) const;
  // Ends the request's session on every console, and returns the reply that makes the browser drop its
  // cookie.
  Result<Reply> end(const RequestHead& head) const;
  // Like Tokens::operator_with(), for the request's session. A session ends when the token that began it is
  // revoked.
  Result<std::optional<TokenName>> operator_of(const RequestHead& head) const;

 private:
  void forget_expired_logouts() const;
  std::string proof_of(std::string_view cookie) const;
  std::string token_tag(const Digest& token_hash) const;

  Context& context_;
  const Key& key_;
};

}  // namespace rehome::console
