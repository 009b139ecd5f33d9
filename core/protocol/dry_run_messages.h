// The messages by which a dry run asks an agent to run its checks. core/tools/operations/dry_run.cpp sends
// the question, and the agent of the box replies.
//
// Boxes do not connect to each other, so both messages are encrypted objects in the control store:
//
//   checks/BOX/ID.question.age
//   checks/BOX/ID.reply.age
//
// The process that asked removes both. If it dies first, the agent removes them later.
#pragma once

#include "sdk/cpp/hooks/checks.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

// Asks a box to run the checks that precede the stop of the app.
struct CheckQuestion {
  static constexpr int64_t format = 1;
  Part part = Part::source;           // Whose checks to run: the source's or the target's.
  Record record;                      // The instance's record, with the move that would be started.
  std::optional<SourceFacts> source;  // For the target: what the source has answered.
  REHOME_FIELDS(part, record, source)
};

// The agent's reply, which it overwrites until it has the answer.
struct CheckReply {
  static constexpr int64_t format = 1;
  std::optional<CheckAnswer> answer;  // Empty while the checks are still running.
  REHOME_FIELDS(answer)
};

// While the checks run, the agent writes a reply without an answer this often, to show that it is alive.
constexpr Duration check_heartbeat = 3s;

// The id of the unmet item by which an agent reports that a service lacks its guard (see docs/apps.md).
constexpr const char* guard_check = "guard";

constexpr std::string_view question_suffix = ".question.age";

// Returns the key prefix of the box's questions and replies.
inline std::string check_folder(const BoxName& box) { return text("checks/{}/", box); }

// Returns the address of the reply to the question at `question`.
inline ObjectAddress reply_to(const ObjectAddress& question) {
  return {question.store, replace_all(question.key, question_suffix, ".reply.age")};
}

// Encrypts a CheckQuestion or CheckReply, and writes it unconditionally. The object's key is authenticated
// with the message, so a reply cannot be passed off as the reply to another question.
template <class Message>
Status put_check_message(Context& context, const Key& key, const ObjectAddress& address,
                         const Message& message) {
  return put_bytes(context, address, key.close_envelope(address.key, to_document(message)));
}

// Reads and decrypts a message. Returns nothing if the object is absent, and fails with Code::corrupt if it
// cannot be decrypted or parsed.
template <class Message>
Result<std::optional<Message>> get_check_message(Context& context, const Key& key,
                                                 const ObjectAddress& address) {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
  if (!stored) return std::nullopt;
  const Result<std::string> body = key.open_envelope(address.key, stored->bytes);
  if (!body) return unreadable(address.key, body.error().reason);
  return TRY(from_document<Message>(*body, address.key));
}

}  // namespace rehome
