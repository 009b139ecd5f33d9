#include "plugins/stores/store-s3/credentials.h"

#include <Poco/DateTime.h>
#include <Poco/DateTimeFormat.h>
#include <Poco/DateTimeParser.h>

#include "plugins/stores/store-s3/role_keys.h"
#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/os/process.h"
#include "sdk/internal/os/system_info.h"

namespace rehome::s3 {
namespace {

// The properties of one AWS profile, by their names in lower case.
using Properties = std::map<std::string, std::string>;

constexpr size_t largest_file = size_t{1} << 20U;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// A comment begins a line, or follows white space.
std::string_view without_comment(std::string_view line) {
  for (size_t at = 0; at < line.size(); ++at) {
    if ((line[at] == '#' || line[at] == ';') && (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t'))
      return trim(line.substr(0, at));
  }
  return trim(line);
}

std::string_view profile_in(std::string_view heading) {
  heading = trim(heading.substr(1, heading.find(']') - 1));
  const size_t space = heading.find_first_of(" \t");
  if (space != std::string_view::npos && heading.substr(0, space) == "profile")
    heading = trim(heading.substr(space));
  const bool quoted = heading.size() >= 2 && heading.starts_with('"') && heading.ends_with('"');
  return quoted ? heading.substr(1, heading.size() - 2) : heading;
}

Failure unusable(const Path& file, std::string_view why) {
  return failure(Code::unavailable, "the AWS profiles in {} cannot be used: {}", file, why);
}

// Returns what the file says under [NAME] and [profile NAME]. A missing file has no properties. An error
// gives the number of a line, and never its text.
Result<Properties> read_profile(const Path& file, const std::string& name) {
  const Result<std::optional<std::string>> read = read_if_present(file, largest_file);
  if (!read) return caused_by(unusable(file, "the file cannot be read"), read.error().str());
  std::string content = read->value_or("");
  if (content.find('\0') != std::string::npos) return unusable(file, "save the file as UTF-8");
  if (content.starts_with(byte_order_mark)) content.erase(0, byte_order_mark.size());

  Properties properties;
  bool is_wanted = false;
  // The indent of a property with no value, such as "s3 =". Lines that are indented further belong to it.
  size_t group_indent = std::string_view::npos;
  int number = 0;
  for (const std::string_view written : split(content, '\n')) {
    ++number;
    const std::string_view line = without_comment(written);
    const size_t indent = written.find_first_not_of(" \t");
    if (line.empty() || indent > group_indent) continue;
    group_indent = std::string_view::npos;
    if (line.starts_with('[') && line.find(']') != std::string_view::npos) {
      is_wanted = profile_in(line) == name;
    } else if (const size_t sign = line.find_first_of("=:"); sign != std::string_view::npos) {
      const std::string_view value = trim(line.substr(sign + 1));
      if (value.empty()) group_indent = indent;
      if (is_wanted) properties[ascii_lower(trim(line.substr(0, sign)))] = value;
    } else {
      return unusable(file, text("line {} is neither [PROFILE] nor NAME = VALUE", number));
    }
  }
  return properties;
}

// For keys that state no expiry, which somebody may still replace in their file.
constexpr Duration usual_life = 5min;
constexpr Duration renewal_margin = 5min;
constexpr Duration least_rest = 1s;

Failure no_keys(std::string_view origin, std::string_view why) {
  return failure(Code::unavailable, "there are no S3 keys in {}: {}", origin, why);
}

std::optional<Time> time_in(const std::string& written) {
  Poco::DateTime parsed;
  int offset = 0;
  if (!Poco::DateTimeParser::tryParse(Poco::DateTimeFormat::ISO8601_FRAC_FORMAT, written, parsed, offset))
    return std::nullopt;
  parsed.makeUTC(offset);
  return Time{parsed.timestamp().epochMicroseconds() / 1000};
}

Result<Credentials> keys_in_answer(const Value& answer, const char* token_field, const std::string& origin) {
  Credentials keys{answer["AccessKeyId"].as_string(), answer["SecretAccessKey"].as_string(),
                   answer[token_field].as_string(), origin};
  if (answer["Expiration"].is_null()) return keys;
  keys.expiry = time_in(answer["Expiration"].as_string());
  if (!keys.expiry) return no_keys(origin, "its Expiration is not an RFC 3339 time");
  return keys;
}

// Nothing that the program prints is passed on, since any of it may be a key.
Result<Credentials> from_process(const Context& context, std::vector<std::string> arguments) {
  const std::string origin = "the answer of credential_process";
  const Result<Finished> run = run_command(
      {.arguments = std::move(arguments), .cancelled = [&] { return !context.check_not_cancelled(); }});
  TRY(context.check_not_cancelled());
  if (!run) return caused_by(no_keys(origin, "it did not run to its end"), run.error().str());
  if (run->exit_status != 0) return no_keys(origin, text("it exited with status {}", run->exit_status));
  const Value answer = parse_json(run->output).value_or(Value());
  if (answer["Version"].as_int() != 1) return no_keys(origin, "it is not JSON with Version 1");
  return keys_in_answer(answer, "SessionToken", origin);
}

// systemd sets no HOME for a unit without User=.
Path home_directory() {
  if (const std::string home = environment_variable("HOME"); !home.empty()) return home;
  const Result<User> account = find_user("");
  return account && !account->home.empty() ? account->home : "/";
}

Path shared_file(const char* variable, const char* name) {
  const std::string named = environment_variable(variable);
  if (!named.empty()) return named;
  return home_directory() / ".aws" / name;
}

Result<Credentials> from_profile(const Context& context, const KeySource& source) {
  std::string name = source.profile.empty() ? environment_variable("AWS_PROFILE") : source.profile;
  if (name.empty()) name = "default";
  std::vector<Path> files{source.credentials_file};
  if (source.credentials_file.empty())
    files = {shared_file("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
             shared_file("AWS_CONFIG_FILE", "config")};
  for (const Path& file : files) {
    Properties profile = TRY(read_profile(file, name));
    const std::string origin = text("profile {} of {}", name, file);
    if (profile.contains("role_arn") || profile.contains("sso_session") || profile.contains("sso_start_url"))
      return no_keys(origin, "rehome does not sign in or assume roles; use a credential_process that does");
    if (profile.contains("aws_access_key_id")) {
      return Credentials{profile["aws_access_key_id"], profile["aws_secret_access_key"],
                         profile["aws_session_token"], origin};
    }
    if (profile.contains("credential_process"))
      return from_process(context, {"/bin/sh", "-c", profile["credential_process"]});
  }
  return no_keys(text("profile {} of {}", name, join(files, " or ")),
                 source.names_profile() ? "add them there"
                                        : "add them there, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                                          "or give store-s3 a `credential_source` for the machine's role");
}

Result<Credentials> from_source(const Context& context, const KeySource& source) {
  if (!source.access_key_id.empty())
    return Credentials{source.access_key_id, source.secret_access_key, source.session_token, "the config"};
  if (!source.credential_process.empty()) return from_process(context, source.credential_process);
  if (source.credential_source)
    return keys_in_answer(TRY(fetch_role_keys(context, source)), "Token",
                          name_of_endpoint(*source.credential_source));
  Credentials keys{environment_variable("AWS_ACCESS_KEY_ID"), environment_variable("AWS_SECRET_ACCESS_KEY"),
                   environment_variable("AWS_SESSION_TOKEN"), "the environment"};
  if (source.names_profile() || (keys.id.empty() && keys.secret.empty()))
    return from_profile(context, source);
  return keys;
}

Result<Credentials> checked(Credentials keys) {
  if (keys.id.empty() || keys.secret.empty())
    return no_keys(keys.origin, "it needs both a key id and a secret");
  for (const std::string& part : {keys.id, keys.token}) {
    if (!part.empty() && !is_ascii_word(part))
      return no_keys(keys.origin, "a key id or token has a space, or a character that is not ASCII");
  }
  if (keys.id.starts_with('"') || keys.id.starts_with('\''))
    return no_keys(keys.origin, "write them without quotes");
  return keys;
}

Duration life_of(const Credentials& keys) {
  if (!keys.expiry) return usual_life;
  const Duration left = *keys.expiry - Time::now();
  return std::max(left - renewal_margin, left / 2);
}

}  // namespace

std::optional<Credentials> CredentialCache::unexpired() {
  const Lock lock(kept_mutex_);
  return kept_ && (!kept_->expiry || Time::now() < *kept_->expiry) ? kept_ : std::nullopt;
}

Result<Credentials> CredentialCache::current(const Context& context) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(20ms)) {
    // Another call is renewing them, which may take long.
    if (const std::optional<Credentials> usable = unexpired(); usable && !was_rejected_) return *usable;
    TRY(context.check_not_cancelled());
  }
  const bool is_due = (was_rejected_ || fresh_until_.passed()) && rest_until_.passed();
  if (kept_ && !is_due) return *kept_;

  Result<Credentials> fetched = from_source(context, source_).and_then(checked);
  rest_until_ = Deadline(least_rest);
  if (fetched) {
    const Lock keeping(kept_mutex_);
    kept_ = *fetched;
    fresh_until_ = Deadline(life_of(*kept_));
    was_rejected_ = false;
  } else if (kept_ && !was_rejected_ && !failed_with(fetched, Code::cancelled)) {
    // A source that fails for a moment need not stop what keys that still work can do.
    context.log(Level::warning, text("the S3 keys are not renewed: {}", fetched.error()));
    fresh_until_ = Deadline(30s);
    return *kept_;
  }
  return fetched;
}

}  // namespace rehome::s3
