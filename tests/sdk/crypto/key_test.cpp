#include <gmock/gmock.h>

#include "sdk/internal/crypto/age.h"
#include "sdk/internal/crypto/ciphers.h"
#include "sdk/internal/crypto/encodings.h"
#include "sdk/internal/os/process.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr size_t chunk = 65536;
constexpr size_t sealed_chunk = chunk + 16;

std::string output_of(std::vector<std::string> arguments, std::string input = "") {
  const Finished finished = must(run_command(
      {.arguments = std::move(arguments), .input = std::move(input), .output_limit = size_t{32} << 20U}));
  if (finished.exit_status != 0) throw std::runtime_error(finished.errors);
  return finished.output;
}

std::string identity_of(const Key& key) {
  const std::string file = key.file_text();
  return std::string(trim(file.substr(file.find("AGE-SECRET-KEY-"))));
}

class KeyTest : public ::testing::Test {
 protected:
  Result<Key> load(const std::string& content) {
    must(write_durably(file, content));
    return Key::load(file);
  }

  std::string refusal_of(const std::string& ciphertext) {
    const Error error = error_in(key.decrypt(ciphertext));
    EXPECT_EQ(error.code, Code::corrupt);
    EXPECT_EQ(error.outcome, Outcome::fail);
    return error.reason;
  }

  // A file whose MAC is right, whatever stands `before` its stanza, and whose chunks are as given.
  std::string hand_made(const std::string& before, const std::vector<std::string>& chunks = {"hello"}) {
    const std::string recipient = from_bech32("age", key.recipient()).value();
    const std::string secret = random_bytes(32);
    const std::string share = x25519_public_key(secret);
    const std::string file_key = random_bytes(16);
    std::string wrapped;
    ChaChaPoly(hkdf_sha256(x25519_shared_secret(secret, recipient).value(), share + recipient,
                           "age-encryption.org/v1/X25519"))
        .seal({}, file_key, wrapped);
    std::string made =
        text("age-encryption.org/v1\n{}-> X25519 {}\n{}\n---", before, to_base64(share), to_base64(wrapped));
    const std::string salt = random_bytes(16);
    made += age::end_header(hmac_sha256(hkdf_sha256(file_key, "", "header").bytes(), made).bytes()) + salt;
    ChaChaPoly cipher(hkdf_sha256(file_key, salt, "payload"));
    ChaChaPoly::Nonce nonce{};
    for (const std::string& each : chunks) {
      nonce[11] = &each == &chunks.back() ? 1 : 0;
      cipher.seal(nonce, each, made);
      ++nonce[10];
    }
    return made;
  }

  ScratchDir scratch;
  Path file = scratch / "key.txt";
  Key key = Key::generate();
};

TEST_F(KeyTest, StockAgeAndRehomeOpenEachOthersFilesAtEveryChunkBoundary) {
  must(load(key.file_text()));
  // The last size carries the chunk counter into its second byte.
  for (const size_t size : {size_t{0}, size_t{1}, chunk - 1, chunk, chunk + 1, 2 * chunk, 257 * chunk + 1}) {
    const std::string plaintext = random_bytes(size);
    EXPECT_TRUE(output_of({"age", "-d", "-i", file}, key.encrypt(plaintext)) == plaintext) << size;
    EXPECT_TRUE(must(key.decrypt(output_of({"age", "-r", key.recipient()}, plaintext))) == plaintext) << size;
  }
}

TEST_F(KeyTest, StockKeygenAndRehomeAgreeOnTheRecipient) {
  EXPECT_EQ(output_of({"age-keygen", "-y"}, key.file_text()), key.recipient() + "\n");
  const std::string stock = output_of({"age-keygen"});
  EXPECT_EQ(output_of({"age-keygen", "-y"}, stock), must(load(stock)).recipient() + "\n");
}

TEST_F(KeyTest, EachOfSeveralRecipientsOpensAFile) {
  const Key other = Key::generate();
  const std::string both = output_of({"age", "-r", other.recipient(), "-r", key.recipient()}, "shared");
  EXPECT_EQ(must(key.decrypt(both)), "shared");
  EXPECT_EQ(must(other.decrypt(both)), "shared");
}

TEST_F(KeyTest, AWrongKeyIsToldFromDamage) {
  EXPECT_THAT(refusal_of(Key::generate().encrypt("x")), HasSubstr("another key"));
  EXPECT_THAT(refusal_of(key.encrypt("x") + "y"), HasSubstr("damaged"));
}

TEST_F(KeyTest, NoFlippedBitAndNoCutGoesUnnoticed) {
  const std::string whole = key.encrypt("a short message");
  for (size_t at = 0; at < whole.size(); ++at) {
    refusal_of(whole.substr(0, at));
    for (const int bit : {1, 32, 128}) {
      std::string flipped = whole;
      flipped[at] = static_cast<char>(flipped[at] ^ bit);
      refusal_of(flipped);
    }
  }
}

TEST_F(KeyTest, WholeChunksCannotBeDroppedAddedOrSwapped) {
  const std::string whole = key.encrypt(random_bytes(3 * chunk));
  const std::string head = whole.substr(0, whole.size() - 3 * sealed_chunk);
  const auto part = [&](size_t index) {
    return whole.substr(head.size() + index * sealed_chunk, sealed_chunk);
  };
  EXPECT_TRUE(key.decrypt(head + part(0) + part(1) + part(2)));
  refusal_of(head + part(0) + part(1));
  refusal_of(head + part(0) + part(2));
  refusal_of(head + part(1) + part(0) + part(2));
  refusal_of(whole + part(2));
  refusal_of(whole + "\n");
}

TEST_F(KeyTest, OnlyAnEmptyFileEndsInAnEmptyChunk) {
  EXPECT_EQ(must(key.decrypt(hand_made("", {""}))), "");
  refusal_of(hand_made("", {std::string(chunk, 'x'), ""}));
}

TEST_F(KeyTest, StanzasOfUnknownTypesAreIgnored) {
  EXPECT_EQ(must(key.decrypt(hand_made("-> grease\n\n-> x25519 a b\n" + std::string(64, 'A') + "\nAA\n"))),
            "hello");
}

TEST_F(KeyTest, AHeaderThatBreaksTheFormatIsRefusedEvenWithTheRightMac) {
  const std::string line(64, 'A');
  const std::string zeros = to_base64(std::string(32, '\0'));
  const std::string share = to_base64(x25519_public_key(random_bytes(32)));
  const std::vector<std::string> stanzas{"-> \n\n",
                                         "-> a  b\n\n",
                                         "-> a \n\n",
                                         "-> \xc3\xa9\n\n",
                                         "-> a\r\n\r\n",
                                         "-> a\n",
                                         "-> a\nAA==\n",
                                         "-> a\nAB\n",
                                         "-> a\nA\n",
                                         "-> a\n" + line + "\n",
                                         "-> a\n" + line + "AA\n\n",
                                         "-> " + std::string(70000, 'a') + "\n\n",
                                         "-> scrypt AAAAAAAAAAAAAAAAAAAAAA 10\n" + zeros + "\n",
                                         "-> X25519 " + zeros + "\n" + zeros + "\n",
                                         "-> X25519 AAAA\n" + zeros + "\n",
                                         "-> X25519 " + share + "\nAAAA\n",
                                         "-> X25519 a " + share + "\n" + zeros + "\n"};
  for (const std::string& stanza : stanzas) {
    EXPECT_TRUE(failed_with(key.decrypt(hand_made(stanza)), Code::corrupt)) << stanza.substr(0, 80);
  }
}

TEST_F(KeyTest, KeyFilesLoadAsPeopleSaveThem) {
  const std::string identity = identity_of(key);
  for (const std::string& content :
       {identity, "# mine\r" + identity + "\r", "\xef\xbb\xbf" + identity + "\r\n",
        "\xef\xbb\xbf# mine\r\n\r\n" + identity + " \t\r\n\r\n",
        "  " + identity + "\n  # " + identity_of(Key::generate()) + "\n"}) {
    EXPECT_EQ(must(load(content)).fingerprint(), key.fingerprint());
  }
}

TEST_F(KeyTest, AnUnusableKeyFileIsExplainedAndNeverQuoted) {
  const std::string identity = identity_of(key);
  std::string mistyped = identity;
  mistyped.back() = mistyped.back() == 'Q' ? 'P' : 'Q';
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no identity"},
      {"# only a comment\n", "no identity"},
      {key.file_text() + Key::generate().file_text(), "2 identities"},
      {key.recipient(), "public key"},
      {mistyped, "mistyped"},
      {identity.substr(0, 60), "cut short"},
      {"AGE-PLUGIN-YUBIKEY-1QQQ", "does not support"},
      {identity + " # ours", "more text after"},
      {std::string("\xff\xfe#\0", 4), "UTF-16"},
      {"\nKEY=" + identity, "line 2"}};
  for (const auto& [content, explanation] : cases) {
    const Error error = error_in(load(content));
    EXPECT_EQ(error.code, Code::invalid);
    EXPECT_THAT(error.reason, AllOf(HasSubstr(explanation), HasSubstr(file.native())));
    EXPECT_THAT(error.str(), Not(HasSubstr(identity.substr(20, 10))));
  }
}

TEST_F(KeyTest, AMissingKeyFileWaits) { EXPECT_EQ(error_in(Key::load(file)).outcome, Outcome::wait); }

// The expected value is from Python's hmac module, by the steps of docs/formats-data.md.
TEST_F(KeyTest, KeyedHashesNeverChangeAndDependOnKeyAndPurpose) {
  const Key fixed = must(load(to_bech32("AGE-SECRET-KEY-", std::string(32, 'B'))));
  EXPECT_EQ(fixed.keyed_hash("seal", "body").str(),
            "fbcdb42e0ffd568600de7fbee92d727aa35705e60ecc52bf60e4cfc271b63cfe");
  EXPECT_NE(fixed.keyed_hash("seal", "body"), fixed.keyed_hash("sealb", "ody"));
  EXPECT_NE(fixed.keyed_hash("seal", "body"), key.keyed_hash("seal", "body"));
  EXPECT_NE(fixed.fingerprint(), key.fingerprint());
}

TEST_F(KeyTest, AnEnvelopeOpensOnlyForItsPurpose) {
  for (const std::string& body : {std::string(), std::string("two\nlines\0", 10)}) {
    const std::string envelope = key.close_envelope("seal", body);
    EXPECT_EQ(must(key.open_envelope("seal", envelope)), body);
    EXPECT_EQ(error_in(key.open_envelope("settings", envelope)).code, Code::corrupt);
  }
}

TEST_F(KeyTest, KnowingTheRecipientIsNotEnoughToWriteAnEnvelope) {
  const std::string genuine = key.keyed_hash("seal", "body").str();
  for (const std::string& plaintext :
       {std::string(), std::string("body"), genuine + "\nother", genuine + " body",
        Key::generate().keyed_hash("seal", "body").str() + "\nbody"}) {
    const std::string forged = output_of({"age", "-r", key.recipient()}, plaintext);
    EXPECT_THAT(error_in(key.open_envelope("seal", forged)).reason, HasSubstr("forged"));
  }
}

}  // namespace
}  // namespace rehome::testing
