// The console's bearer tokens.
//
// The store holds a token's hash under its name, with proof that somebody who has the deployment's key put
// it there. The token itself also carries such a proof, so that a stranger's guess costs no read of the
// store, and an operator can still be told that the store is down.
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

// Its own type rather than an enum, because `operator` cannot be an enumerator.
struct TokenRole {
  bool is_operator = false;

  static Result<TokenRole> parse(std::string_view written);
  std::string str() const { return is_operator ? "operator" : "member"; }
};

struct ListedToken {
  TokenName name;
  std::optional<TokenRole> role;
  std::optional<Time> created_at;
  std::string problem;  // Why it lets nobody in; it then has no role or time.
  REHOME_FIELDS(name, role, created_at, problem)
};

class Tokens {
 public:
  Tokens(Context& context, Key key) : context_(context), key_(std::move(key)) {}

  // Gives the token, which cannot be had again. A name that is in use is refused.
  Refusable<std::string> create(const TokenName& name, TokenRole role) const;
  Refusable<std::vector<ListedToken>> list() const;
  Refusable<void> revoke(const TokenName& name) const;

  // The name of an operator's live token, and nothing for any other text. It fails only for a token that
  // was issued to an operator.
  Result<std::optional<TokenName>> operator_with(std::string_view token) const;
  // Of the live token of that name, if it is an operator's.
  Result<std::optional<Digest>> hash_of_operator(const TokenName& name) const;

 private:
  Context& context_;
  Key key_;
};

}  // namespace rehome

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
  std::string token_tag(const Digest& token_hash) const;

  Context& context_;
  const Key& key_;
};

}  // namespace rehome::console
