#include "plugins/stores/store-s3/settings.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "plugins/stores/store-s3/role_keys.h"

namespace rehome::s3 {
namespace {

constexpr const char* access_properties = R"(
  "access_key_id": {"type": "string", "minLength": 1},
  "secret_access_key": {"type": "string", "minLength": 1},
  "session_token": {"type": "string", "minLength": 1},
  "credential_process": {"type": "array", "minItems": 1, "items": {"type": "string"}},
  "credential_source": {"enum": ["instance", "container"]},
  "credential_endpoint": {"type": "string", "minLength": 1},
  "profile": {"type": "string", "minLength": 1},
  "credentials_file": {"type": "string"},
  "ca_file": {"type": "string"},
  "timeout": {"type": "string"},
  "retry_for": {"type": "string"})";

constexpr const char* schema_template = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    ACCESS,
    "stores": {"type": "array", "items": {
      "type": "object", "additionalProperties": false,
      "properties": {"bucket": {"type": "string", "minLength": 1}, "endpoint": {"type": "string"}, ACCESS}}}}})";

Failure bad(std::string problem) { return Failure(Error{Outcome::fail, Code::invalid, std::move(problem)}); }

Status read_duration(const Value& config, const char* key, Duration least, Duration& duration) {
  if (config[key].is_null()) return {};
  const Result<Duration> parsed = parse_duration(config[key].as_string());
  if (!parsed || *parsed < least) return bad(text("{}: expected a duration such as 10s", key));
  duration = *parsed;
  return {};
}

Result<Access> read_access(const Value& config, Access access) {
  const KeySource keys = TRY(decode<KeySource>(config));
  const bool has_keys = !keys.access_key_id.empty();
  if (has_keys == keys.secret_access_key.empty() || (!has_keys && !keys.session_token.empty()))
    return bad("give access_key_id and secret_access_key together, and session_token only with them");
  const auto sources =
      std::ranges::count(std::array{has_keys, !keys.credential_process.empty(), keys.names_profile(),
                                    keys.credential_source.has_value()},
                         true);
  if (sources > 1)
    return bad("give only one of access_key_id, credential_process, credential_source and a profile");
  if (!keys.credential_endpoint.empty()) {
    if (!keys.credential_source) return bad("credential_endpoint goes with credential_source");
    if (const Result<http::Url> url = parse_role_url(keys.credential_endpoint); !url)
      return bad(text("credential_endpoint: {}", url.error().reason));
  }
  if (sources == 1) access.keys = keys;

  for (const char* key : {"ca_file", "credentials_file"}) {
    if (!config[key].is_null() && !config[key].as_string().starts_with('/'))
      return bad(text("{}: expected an absolute path", key));
  }
  if (!config["ca_file"].is_null()) access.ca_file = config["ca_file"].as_string();
  TRY(read_duration(config, "timeout", 1ms, access.timeout));
  TRY(read_duration(config, "retry_for", 0ms, access.retry_for));
  return access;
}

}  // namespace

const char* config_schema() {
  static const std::string schema = replace_all(schema_template, "ACCESS", access_properties);
  return schema.c_str();
}

Result<Settings> Settings::parse(const Value& config) {
  Settings settings;
  settings.general_ = TRY(read_access(config.is_null() ? Value::map() : config,
                                      {.ca_file = environment_variable("AWS_CA_BUNDLE")}));
  for (const Value& written : config["stores"].items()) {
    Entry entry{written["bucket"].as_string(), std::nullopt, TRY(read_access(written, settings.general_))};
    if (!written["endpoint"].is_null()) entry.endpoint = TRY(parse_endpoint(written["endpoint"].as_string()));
    if (entry.bucket.empty() && !entry.endpoint)
      return bad("stores: each needs a bucket, an endpoint or both");
    settings.entries_.push_back(std::move(entry));
  }
  return settings;
}

const Access& Settings::access_to(const Location& location) const {
  for (const Entry& entry : entries_) {
    if ((entry.bucket.empty() || entry.bucket == location.bucket) &&
        (!entry.endpoint || entry.endpoint == location.endpoint))
      return entry.access;
  }
  return general_;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace rehome::s3
