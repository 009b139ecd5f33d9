// The age header, and env files.
#include "sdk/support/age.h"
#include "sdk/support/age_header.h"
#include "sdk/support/ciphers.h"
#include "sdk/support/env_file.h"
#include "tests/fuzz/targets.h"

namespace rehome::fuzzing {
namespace {

const std::string identity(32, 'k');
const std::string message = "the only plaintext that was ever encrypted to it";

bool read_age(std::string_view input) {
  const Result<age::Header> header = age::parse_header(input);
  if (!header) return false;
  require(text("{}{}{}", age::begin_header(header->stanzas), age::end_header(header->mac), header->payload) ==
              input,
          "a header has one spelling");
  require(age::decrypt(identity, input).value_or(message) == message, "no other plaintext comes out");
  return true;
}

std::vector<std::string> age_seeds() {
  const std::vector<age::Stanza> strangers{{{"scrypt", "salt", "18"}, std::string(48, 'b')}, {{"other"}, ""}};
  return {age::encrypt(x25519_public_key(identity), message),
          age::begin_header(strangers) + age::end_header(std::string(32, 'm'))};
}

bool read_env(std::string_view input) {
  const Result<Variables> variables = parse_env_file(input, "app.env");
  if (!variables) return false;
  for (const auto& [name, value] : *variables)
    require(is_variable_name(name) && value.find('\0') == std::string::npos,
            "each variable can be given to a program");
  require(parse_env_file(render_env_file(*variables), "settings.env").value_or(Variables()) == *variables,
          "what is rendered reads back");
  return true;
}

std::vector<std::string> env_seeds() {
  return {"A=1\nexport B=\"two $A ${A}\\\"\nlines\" # note\nC='$raw'\nD=a\\ b\n",
          "\xef\xbb\xbf# saved\r\nA=x  \r\n\r\n"};
}

}  // namespace

Target age_target() { return {"age", read_age, age_seeds}; }
Target env_target() { return {"env", read_env, env_seeds}; }

}  // namespace rehome::fuzzing
