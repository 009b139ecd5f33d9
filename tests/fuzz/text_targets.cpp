// The age header, and env files.
#include "sdk/internal/crypto/age.h"
#include "sdk/internal/crypto/ciphers.h"
#include "sdk/internal/env/env_file.h"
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

std::optional<Variables> read_env_as(std::string_view input, EnvFormat format) {
  const Result<EnvFile> file = read_env_file(input, "app.env", format);
  if (!file) return std::nullopt;
  for (const auto& [name, value] : file->variables) {
    require(!name.empty() && name.find_first_of("= \t\r\n") == std::string::npos &&
                (name + value).find('\0') == std::string::npos,
            "each variable can be given to a program");
    require(format == EnvFormat::dotenv || is_variable_name(name),
            "only dotenv has other names than a shell");
  }
  return file->variables;
}

bool read_env(std::string_view input) {
  const std::optional<Variables> shell = read_env_as(input, EnvFormat::shell);
  const std::optional<Variables> systemd = read_env_as(input, EnvFormat::systemd);
  const std::optional<Variables> dotenv = read_env_as(input, EnvFormat::dotenv);
  if (shell)
    require(parse_env_file(render_env_file(*shell), "settings.env").value_or(Variables()) == *shell,
            "what is rendered reads back");
  if (const Result<EnvFile> detected = detect_env_format(input, "app.env")) {
    require(read_env_as(input, detected->format) == detected->variables, "the stored format gives the same");
    for (const auto* other : {&shell, &dotenv})
      require(other->value_or(detected->variables) == detected->variables, "an ambiguous file is refused");
  }
  return shell || systemd || dotenv;
}

std::vector<std::string> env_seeds() {
  return {"A=1\nexport B=\"two $A ${A}\\\"\nlines\" # note\nC='$raw'\nD=a\\ b\n",
          "\xef\xbb\xbf# saved\r\nA=x  \r\n\r\n",
          "; note \\\n# more\nA=--title=\"a b\" #1 \\\n  c\nB='x' \"y\\$\"z\nbare\n",
          "a.b=1\nmy-name = \"x\\n\\t${a.b}\" # note\nC='it\\'s ${D:-d}'\nE={\"k\": 1}\xc2\xa0\nbare"};
}

}  // namespace

Target age_target() { return {"age", read_age, age_seeds}; }
Target env_target() { return {"env", read_env, env_seeds}; }

}  // namespace rehome::fuzzing
