#include "core/tools/console/sessions.h"

#include "core/config/setting.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::console {
namespace {

// A cookie has its token's name, when it ends, a mark of that token, and a secret.
constexpr char separator = '~';
constexpr size_t secret_bytes = 16;

constexpr std::string_view logouts_prefix = "logouts/";
// Another console's clock may be behind this one's.
constexpr Duration logout_margin = 24h;

// The key says all: when the session would have expired, in Unix milliseconds, and its cookie's hash.
Result<ObjectAddress> logout_address(std::string_view cookie) {
  const Time expiry = TRY(Time::parse(split(cookie, separator).at(1)));
  return keys::control(text("{}{}.{}", logouts_prefix, expiry.unix_ms, sha256(cookie)));
}

struct Session {
  std::string proof;
  REHOME_FIELDS(proof)
};

// Two consoles that differ only by port share the browser's cookies, and must not replace each other's.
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

// It names no path, so it goes only to the API's, whatever prefix a proxy puts before that. The origin shows
// TLS even where a proxy ends it.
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

std::string Sessions::mark_of(const Digest& token_hash) const {
  return key_.keyed_hash("console-session-token", token_hash.bytes()).str();
}

Reply Sessions::begin(const TokenName& name, const RequestHead& head) const {
  const std::vector parts{name.str(), (context_.now() + lifetime).str(), mark_of(sha256(head.token)),
                          random_hex(secret_bytes)};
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

// What this fails to remove, the next logout does.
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
  if (!hash || mark_of(*hash) != parts.at(2)) return std::nullopt;
  const bool is_logged_out = TRY(get_bytes(context_, TRY(logout_address(cookie)))).has_value();
  return is_logged_out ? std::nullopt : std::optional(name);
}

}  // namespace rehome::console
