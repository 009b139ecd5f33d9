#include "core/tools/console/auth.h"

#include "core/config/setting.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// A token consists of "rh_", its name, '_', a random secret, and a keyed hash of all that and the role.
constexpr std::string_view token_prefix = "rh_";
constexpr size_t token_secret_bytes = 24;
constexpr size_t tag_digits = 32;
constexpr std::string_view key_suffix = ".json";

struct StoredToken {
  static constexpr int64_t format = 1;
  TokenName name;
  TokenRole role;
  Time created_at;
  Digest hash;
  Digest proof;
  REHOME_FIELDS(name, role, created_at, hash, proof)
};

ObjectAddress address_of(const TokenName& name) {
  return keys::control(text("{}{}{}", keys::tokens, name, key_suffix));
}

std::string tag_of(const Key& key, std::string_view untagged, TokenRole role) {
  return key.keyed_hash("console-token", text("{}\n{}", role, untagged)).str().substr(0, tag_digits);
}

Digest proof_of(const Key& key, const StoredToken& stored) {
  return key.keyed_hash("stored-token",
                        text("{}\n{}\n{}\n{}", stored.name, stored.role, stored.created_at, stored.hash));
}

std::optional<TokenName> operator_named_in(const Key& key, std::string_view token) {
  if (token.size() < tag_digits) return std::nullopt;
  std::string_view untagged = token.substr(0, token.size() - tag_digits);
  const std::string tag = tag_of(key, untagged, {.is_operator = true});
  if (!equal_in_constant_time(token.substr(untagged.size()), tag)) return std::nullopt;
  untagged.remove_prefix(token_prefix.size());
  const Result<TokenName> name = TokenName::parse(untagged.substr(0, untagged.rfind('_')));
  return name ? std::optional(*name) : std::nullopt;
}

Result<std::optional<StoredToken>> read_token(Context& context, const Key& key, const TokenName& name) {
  const ObjectAddress address = address_of(name);
  std::optional<StoredToken> stored = TRY(get_object<StoredToken>(context, address));
  if (!stored) return std::nullopt;
  if (stored->name != name ||
      !equal_in_constant_time(stored->proof.bytes(), proof_of(key, *stored).bytes())) {
    return unreadable(address.key, "it was not made with this deployment's key");
  }
  return stored;
}

}  // namespace

Result<TokenRole> TokenRole::parse(std::string_view written) {
  if (written != "operator" && written != "member")
    return failure(Code::invalid, "a role is operator or member");
  return TokenRole{written == "operator"};
}

Refusable<std::string> Tokens::create(const TokenName& name, TokenRole role) const {
  std::string token = text("{}{}_{}", token_prefix, name, random_hex(token_secret_bytes));
  token += tag_of(key_, token, role);
  StoredToken stored{name, role, context_.now(), sha256(token)};
  stored.proof = proof_of(key_, stored);
  const std::string document = to_document(stored);

  bool taken = false;
  TRY(swap_bytes(context_, address_of(name), [&](const std::optional<std::string>& present) {
    taken = present.has_value();
    return taken ? std::nullopt : std::optional(document);
  }));
  if (taken) {
    return refuse(RefusalCode::already_exists,
                  "there is already a token named {}; choose another name, or run `rehome token revoke {}`",
                  name, name);
  }
  return token;
}

Refusable<std::vector<ListedToken>> Tokens::list() const {
  std::vector<ListedToken> listed;
  const Listing listing = TRY(context_.call(hooks::store_list, {"", keys::tokens}));
  for (const ListedObject& object : listing.objects) {
    const std::optional<TokenName> name = keys::name_in<TokenName>(object.key, keys::tokens, key_suffix);
    if (!name) continue;
    const Result<std::optional<StoredToken>> read = read_token(context_, key_, *name);
    if (failed_with(read, Code::corrupt)) {
      listed.push_back({.name = *name, .problem = read.error().reason});
    } else if (const std::optional<StoredToken> stored = TRY(read)) {
      listed.push_back({*name, stored->role, stored->created_at});
    }
  }
  return listed;
}

Refusable<void> Tokens::revoke(const TokenName& name) const {
  if (!TRY(get_bytes(context_, address_of(name)))) {
    return refuse(RefusalCode::not_found, "there is no token named {}; see `rehome token list`", name);
  }
  TRY(context_.call(hooks::store_remove, address_of(name)));
  return {};
}

Result<std::optional<Digest>> Tokens::hash_of_operator(const TokenName& name) const {
  const std::optional<StoredToken> stored = TRY(read_token(context_, key_, name));
  return stored && stored->role.is_operator ? std::optional(stored->hash) : std::nullopt;
}

Result<std::optional<TokenName>> Tokens::operator_with(std::string_view token) const {
  std::optional<TokenName> name = operator_named_in(key_, token);
  if (!name) return std::nullopt;
  const std::optional<Digest> hash = TRY(hash_of_operator(*name));
  if (!hash || !equal_in_constant_time(hash->bytes(), sha256(token).bytes())) return std::nullopt;
  return name;
}

}  // namespace rehome

namespace rehome::console {
namespace {

// A cookie has four parts: the token's name, the session's expiry, a keyed hash of the token, and a random
// secret.
constexpr char separator = '~';
constexpr size_t cookie_secret_bytes = 16;

constexpr std::string_view logouts_prefix = "logouts/";
// A logout is kept this long past the session's expiry, since another console's clock may be behind.
constexpr Duration logout_margin = 24h;

// Returns where a logout is recorded. Only the key matters, which has the session's expiry in Unix
// milliseconds and the cookie's hash.
Result<ObjectAddress> logout_address(std::string_view cookie) {
  const Time expiry = TRY(Time::parse(split(cookie, separator).at(1)));
  return keys::control(text("{}{}.{}", logouts_prefix, expiry.unix_ms, sha256(cookie)));
}

struct Session {
  std::string proof;
  REHOME_FIELDS(proof)
};

// Each session's cookie has its own name. Two consoles that differ only by port share the browser's cookies,
// and must not replace each other's.
std::string cookie_name(std::string_view proof) {
  return text("rehome_{}", sha256(proof).str().substr(0, 8));
}

std::string_view cookie_in(const RequestHead& head) {
  const std::string beginning = cookie_name(head.proof) + "=";
  for (const std::string_view each : split(head.cookies, ';')) {
    if (trim(each).starts_with(beginning)) return trim(each).substr(beginning.size());
  }
  return "";
}

// The cookie has no Path attribute, so the browser sends it only to the API's path, whatever prefix a proxy
// adds. The Origin header shows whether the browser uses TLS, even if a proxy terminates it.
Reply setting_cookie(const RequestHead& head, std::string_view proof, std::string_view cookie, Duration age) {
  Reply reply{.body = encode(Session{std::string(cookie.empty() ? "" : proof)})};
  reply.headers["Set-Cookie"] = text("{}={}; Max-Age={}; HttpOnly; SameSite=Strict{}", cookie_name(proof),
                                     cookie, age / 1s, head.origin.starts_with("https://") ? "; Secure" : "");
  return reply;
}

}  // namespace

std::string Sessions::proof_of(std::string_view cookie) const {
  return key_.keyed_hash("console-session", cookie).str();
}

std::string Sessions::token_tag(const Digest& token_hash) const {
  return key_.keyed_hash("console-session-token", token_hash.bytes()).str();
}

Reply Sessions::begin(const TokenName& name, const RequestHead& head) const {
  const std::vector parts{name.str(), (context_.now() + lifetime).str(), token_tag(sha256(head.token)),
                          random_hex(cookie_secret_bytes)};
  const std::string cookie = join(parts, std::string(1, separator));
  return setting_cookie(head, proof_of(cookie), cookie, lifetime);
}

Result<Reply> Sessions::end(const RequestHead& head) const {
  // A request with a token need not have a session.
  if (const std::string_view cookie = cookie_in(head); equal_in_constant_time(head.proof, proof_of(cookie))) {
    TRY(put_bytes(context_, TRY(logout_address(cookie)), "logged out\n"));
    forget_expired_logouts();
  }
  return setting_cookie(head, head.proof, "", 0s);
}

// Errors are ignored, since the next logout tries again.
void Sessions::forget_expired_logouts() const {
  const int64_t long_expired = context_.now().unix_ms - logout_margin.count();
  const Result<Listing> listing = context_.call(hooks::store_list, {"", std::string(logouts_prefix)});
  for (const ListedObject& object : listing.value_or(Listing()).objects) {
    const std::string_view name = std::string_view(object.key).substr(logouts_prefix.size());
    const std::optional<int64_t> expiry = config::whole_number(split(name, '.').front());
    if (expiry && *expiry < long_expired)
      static_cast<void>(context_.call(hooks::store_remove, keys::control(object.key)));
  }
}

Result<std::optional<TokenName>> Sessions::operator_of(const RequestHead& head) const {
  const std::string_view cookie = cookie_in(head);
  if (!equal_in_constant_time(head.proof, proof_of(cookie))) return std::nullopt;
  const std::vector<std::string_view> parts = split(cookie, separator);
  const TokenName name = TRY(TokenName::parse(parts.at(0)));
  if (TRY(Time::parse(parts.at(1))) <= context_.now()) return std::nullopt;
  const std::optional<Digest> hash = TRY(Tokens(context_, key_).hash_of_operator(name));
  if (!hash || token_tag(*hash) != parts.at(2)) return std::nullopt;
  const bool is_logged_out = TRY(get_bytes(context_, TRY(logout_address(cookie)))).has_value();
  return is_logged_out ? std::nullopt : std::optional(name);
}

}  // namespace rehome::console
