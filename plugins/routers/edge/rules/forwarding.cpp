#include "plugins/routers/edge/rules/forwarding.h"

#include <fnmatch.h>

#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/status.hpp>

#include "sdk/cpp/base/ascii.h"

namespace rehome::edge {
namespace {

using boost::beast::iequals;

constexpr std::string_view note_field = "Rehome-Edge";

// Splits a target such as http://shop.example.com/a into its authority and the rest.
std::optional<std::pair<std::string_view, std::string_view>> split_absolute(std::string_view target) {
  const auto [scheme, rest] = split_once(target, "://");
  if (!iequals(scheme, "http") && !iequals(scheme, "https")) return std::nullopt;
  const size_t path = std::min(rest.find_first_of("/?"), rest.size());
  return std::pair(rest.substr(0, path), rest.substr(path));
}

// Many apps cannot tell an underscore in a name from a hyphen.
bool name_starts_with(std::string_view name, std::string_view prefix) {
  const auto is_same = [](char given, char wanted) {
    return given == wanted || (given == '_' && wanted == '-') ||
           (given >= 'A' && given <= 'Z' && given + ('a' - 'A') == wanted);
  };
  return name.size() >= prefix.size() &&
         std::equal(name.begin(), name.begin() + prefix.size(), prefix.begin(), is_same);
}

bool is_forwarding_field(std::string_view name) {
  return name_starts_with(name, "x-forwarded-") || name_starts_with(name, "x-real-ip") ||
         iequals(name, "forwarded");
}

// Returns the fields that are only for this hop because Connection names them.
std::vector<std::string_view> named_by_connection(const Head& head) {
  std::vector<std::string_view> names;
  for (const Head::Field& field : head.fields) {
    if (field.id != FieldName::connection) continue;
    for (const std::string_view token : boost::beast::http::token_list(head.value(field))) {
      if (!iequals(token, "keep-alive")) names.push_back(token);
    }
  }
  return names;
}

// Whether the field is about this connection or the message's framing, both of which the edge decides itself.
bool is_for_this_hop(const Head& head, const Head::Field& field, const std::vector<std::string_view>& named) {
  switch (field.id) {
    case FieldName::connection:
    case FieldName::keep_alive:
    case FieldName::proxy_connection:
    case FieldName::te:
    case FieldName::upgrade:
    case FieldName::transfer_encoding:
    case FieldName::content_length:
      return true;
    default:
      return field.id != FieldName::host && std::ranges::any_of(named, [&](std::string_view name) {
               return iequals(name, head.name(field));
             });
  }
}

void write_field(std::string& output, std::string_view name, std::string_view value) {
  output.append(name).append(": ").append(value).append("\r\n");
}

void write_framing(bool as_chunks, const std::optional<uint64_t>& length, std::string& output) {
  if (as_chunks) {
    write_field(output, "Transfer-Encoding", "chunked");
  } else if (length) {
    write_field(output, "Content-Length", std::to_string(*length));
  }
}

void write_upgrade(const Head& head, std::string& output) {
  write_field(output, "Connection", "Upgrade");
  write_field(output, "Upgrade", head.find(FieldName::upgrade));
}

void write_note(const PeerNote& note, std::string& output) {
  write_field(output, note_field, text("{} {}", note.revision, note.held.count()));
}

// Copies the request's own fields, and adds the forwarding fields that no trusted sender has given.
void write_request_fields(const Head& request, const Sender& sender, std::string& output) {
  const std::vector<std::string_view> named = named_by_connection(request);
  std::array<std::pair<std::string_view, std::string_view>, 3> missing{
      {{"X-Forwarded-For", sender.address},
       {"X-Forwarded-Proto", "http"},
       {"X-Forwarded-Host", request.find(FieldName::host)}}};
  for (const Head::Field& field : request.fields) {
    const std::string_view name = request.name(field);
    // An app may take a field such as Rehome-Timer as proof that a request is from its agent.
    if (is_for_this_hop(request, field, named) || name_starts_with(name, "rehome-")) continue;
    if (field.id == FieldName::expect && request.is_old) continue;
    if (is_forwarding_field(name)) {
      if (sender.kind == Sender::Kind::client || name.find('_') != std::string_view::npos) continue;
      for (auto& [wanted, value] : missing) value = iequals(name, wanted) ? "" : value;
    }
    output.append(request.line(field));
  }
  for (const auto& [name, value] : missing) {
    if (!value.empty()) write_field(output, name, value);
  }
}

}  // namespace

std::optional<std::string> host_of(const Head& request) {
  if (request.count(FieldName::host) != 1) return std::nullopt;
  const std::string_view authority = request.find(FieldName::host);
  const std::string& target = request.target;
  if (!target.starts_with('/') && !(target == "*" && request.method == "OPTIONS")) {
    const auto absolute = split_absolute(target);
    if (!absolute || !iequals(absolute->first, authority)) return std::nullopt;
  }
  const size_t end =
      authority.starts_with('[') ? authority.find(']') + 1 : std::min(authority.find(':'), authority.size());
  std::string_view name = authority.substr(0, end);
  const std::string_view port = authority.substr(end);
  if (!port.empty() && (port[0] != ':' || port.find_first_not_of("0123456789", 1) != std::string_view::npos))
    return std::nullopt;
  if (name.ends_with('.')) name.remove_suffix(1);
  if (!is_alphanumeric(name, name.starts_with('[') ? "[]:." : ".-_")) return std::nullopt;
  return ascii_lower(name);
}

std::optional<PeerNote> peer_note_of(const Head& request) {
  for (const Head::Field& field : request.fields) {
    if (request.name(field) != note_field) continue;
    const auto [revision, held] = split_once(request.value(field), " ");
    const PeerNote note{parse_digits(revision).value_or(0), Duration(parse_digits(held).value_or(0))};
    if (note.revision > 0 && note.held < 24h * 365) return note;
  }
  return std::nullopt;
}

bool has_forwarding_field(const Head& request) {
  return std::ranges::any_of(
      request.fields, [&](const Head::Field& field) { return is_forwarding_field(request.name(field)); });
}

bool is_repeatable(const Head& request) {
  return (request.method == "GET" || request.method == "HEAD" || request.method == "OPTIONS") &&
         !request.is_chunked && request.length.value_or(0) == 0;
}

bool is_ignored(const Head& request, const SleepRules& rules) {
  if (!is_repeatable(request) || request.upgrades) return false;
  const std::string path(split_once(request.target, "?").first);
  // The app may take such a path for another.
  if (path.find("..") != std::string::npos) return false;
  const std::string agent =
      rules.ignore_user_agents.empty() ? "" : ascii_lower(request.find(FieldName::user_agent));
  const auto is_path = [&](const std::string& glob) { return ::fnmatch(glob.c_str(), path.c_str(), 0) == 0; };
  const auto is_agent = [&](const std::string& part) {
    return agent.find(ascii_lower(part)) != std::string::npos;
  };
  return std::ranges::any_of(rules.ignore_paths, is_path) ||
         std::ranges::any_of(rules.ignore_user_agents, is_agent);
}

// After an upgrade to HTTP/2, the client's further requests would reach the app unchecked and could not be
// held.
bool asks_for_upgrade(const Head& request) {
  return request.upgrades && !request.is_old && is_repeatable(request) &&
         ascii_lower(request.find(FieldName::upgrade)).find("h2") == std::string::npos;
}

void write_request_head(const Head& request, const Sender& sender, const std::optional<PeerNote>& note,
                        std::string& output) {
  output.append(request.method).append(" ");
  if (const auto absolute = request.target.starts_with('/') ? std::nullopt : split_absolute(request.target)) {
    output.append(absolute->second.starts_with('/') ? "" : "/").append(absolute->second);
  } else {
    output.append(request.target);
  }
  output.append(" HTTP/1.1\r\n");
  write_request_fields(request, sender, output);
  if (asks_for_upgrade(request)) write_upgrade(request, output);
  if (note) write_note(*note, output);
  write_framing(request.is_chunked, request.length, output);
  output.append("\r\n");
}

void write_tunnel_head(const std::string& host, const PeerNote& note, std::string& output) {
  output.append("CONNECT / HTTP/1.1\r\n");
  write_field(output, "Host", host);
  write_note(note, output);
  output.append("\r\n");
}

Delivery delivery_of(const Head& request, const Head& response, bool has_body, bool may_keep_alive) {
  const bool is_open_ended = has_body && !response.length;
  return {is_open_ended && !request.is_old,
          may_keep_alive && request.keeps_alive && !(is_open_ended && request.is_old)};
}

void write_response_head(const Head& request, const Head& response, const Delivery& delivery,
                         std::string& output) {
  output.append("HTTP/1.1 ")
      .append(std::to_string(response.status))
      .append(" ")
      .append(response.reason)
      .append("\r\n");
  const std::vector<std::string_view> named = named_by_connection(response);
  for (const Head::Field& field : response.fields) {
    if (!is_for_this_hop(response, field, named)) output.append(response.line(field));
  }
  if (response.status == 101) write_upgrade(response, output);
  if (response.status >= 200) {
    write_framing(delivery.as_chunks, response.length, output);
    if (!delivery.keeps_alive || request.is_old)
      write_field(output, "Connection", delivery.keeps_alive ? "keep-alive" : "close");
  }
  output.append("\r\n");
}

std::string own_response(const Head& request, int status, std::string_view sentence, Duration retry_after) {
  namespace http = boost::beast::http;
  const std::string_view reason = http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)));
  const int64_t seconds = std::max<int64_t>(1, std::chrono::ceil<std::chrono::seconds>(retry_after).count());
  return text(
      "HTTP/1.1 {} {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nCache-Control: no-store\r\n{}"
      "Connection: close\r\n\r\n{}",
      status, reason, sentence.size() + 1, status == 503 ? text("Retry-After: {}\r\n", seconds) : "",
      request.method == "HEAD" ? "" : std::string(sentence) + "\n");
}

}  // namespace rehome::edge
