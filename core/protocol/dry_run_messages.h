// How a dry run's questions reach an agent, and its replies come back: as encrypted objects in the control
// store, below checks/BOX/. Whoever asks removes both.
#pragma once

#include "sdk/cpp/hooks/checks.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

struct CheckQuestion {
  static constexpr int64_t format = 1;
  Part part = Part::source;  // The source or the target.
  Record record;             // With the move that would be started.
  std::optional<SourceFacts> source;
  REHOME_FIELDS(part, record, source)
};

struct CheckReply {
  static constexpr int64_t format = 1;
  std::optional<CheckAnswer> answer;  // Nothing while the agent is still at work.
  REHOME_FIELDS(answer)
};

// An agent that is still at work writes a reply with no answer this often.
constexpr Duration check_heartbeat = 3s;

// The id of the unmet item by which an agent says that a service lacks its guard.
constexpr const char* guard_check = "guard";

constexpr std::string_view question_suffix = ".question.age";
inline std::string check_folder(const BoxName& box) { return text("checks/{}/", box); }
inline ObjectAddress reply_to(const ObjectAddress& question) {
  return {question.store, replace_all(question.key, question_suffix, ".reply.age")};
}

// The object's key is the envelope's purpose, so that a reply cannot pass for that to another question.
template <class Message>
Status put_check_message(Context& context, const Key& key, const ObjectAddress& address,
                         const Message& message) {
  return put_bytes(context, address, key.close_envelope(address.key, to_document(message)));
}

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
