#include "core/host/host_api.h"

#include <algorithm>

#include "core/host/description.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/plugin/abi.h"

namespace rehome {
namespace {

// A call in progress. A plugin sees only the base struct, and the host's functions cast it back to this one.
struct OpenCall : rehome_call {
  const HostServices* services = nullptr;
  mutable Mutex mutex;
  mutable Error explanation GUARDED_BY(mutex);
  // The error of the last `next`, which stands in for an explanation that the plugin does not give.
  mutable std::optional<Error> error_of_next GUARDED_BY(mutex);
};

const OpenCall& open_call(const rehome_call* call) { return *static_cast<const OpenCall*>(call); }

const Value& in(const rehome_value* value) {
  static const Value null;
  return value != nullptr ? *reinterpret_cast<const Value*>(value) : null;
}
Value& out(rehome_value* value) { return *reinterpret_cast<Value*>(value); }
const rehome_value* opaque(const Value* value) { return reinterpret_cast<const rehome_value*>(value); }
rehome_value* opaque(Value* value) { return reinterpret_cast<rehome_value*>(value); }

const char* c_string_of(const std::string& bytes, size_t* length) {
  if (length != nullptr) *length = bytes.size();
  return bytes.c_str();
}

void explain(const rehome_call* call, rehome_code code, const char* reason, size_t reason_length,
             const char* cause, size_t cause_length) noexcept {
  const OpenCall& open = open_call(call);
  const Lock lock(open.mutex);
  open.explanation = error_of(REHOME_FAIL, code, {reason, reason_length}, {cause, cause_length});
}

Duration timeout_of(const rehome_request& request) {
  return request.timeout_ms > 0 ? Duration(request.timeout_ms) : Task::no_deadline;
}

rehome_outcome answer(rehome_request* request, HookReply reply) {
  request->stubbed = reply.stubbed ? 1 : 0;
  Value unwanted;
  Value& result = request->result != nullptr ? out(request->result) : unwanted;
  if (reply.result) {
    result = std::move(*reply.result);
    return REHOME_OK;
  }
  const Error& error = reply.result.error();
  result = Value::map();
  result.add("reason", Value::string(error.reason));
  result.add("cause", Value::string(error.cause));
  request->code = static_cast<rehome_code>(error.code);
  return static_cast<rehome_outcome>(error.outcome);
}

rehome_outcome invoke(const rehome_call* call, rehome_request* request) noexcept {
  if (!is_complete_request(request)) return REHOME_FAIL;
  return answer(request, open_call(call).services->invoke(request->hook, in(request->args),
                                                          streams_of(request->input, request->output),
                                                          timeout_of(*request)));
}

rehome_outcome call_next(const rehome_call* call, rehome_request* request) noexcept {
  if (request == nullptr || request->size < least_size::request) return REHOME_FAIL;
  const OpenCall& open = open_call(call);
  HookReply reply =
      open.services->next(in(request->args != nullptr ? request->args : call->args),
                          streams_of(request->input != nullptr ? request->input : call->input,
                                     request->output != nullptr ? request->output : call->output),
                          timeout_of(*request));
  {
    const Lock lock(open.mutex);
    open.error_of_next = reply.result ? std::nullopt : std::optional(reply.result.error());
  }
  return answer(request, std::move(reply));
}

constexpr rehome_host host_functions{
    .size = sizeof(rehome_host),
    .abi_major = REHOME_ABI_MAJOR,
    .abi_minor = REHOME_ABI_MINOR,

    .kind = [](const rehome_value* value) { return static_cast<rehome_kind>(in(value).kind()); },
    .as_bool = [](const rehome_value* value) { return in(value).as_bool() ? 1 : 0; },
    .as_int = [](const rehome_value* value) { return in(value).as_int(); },
    .as_double = [](const rehome_value* value) { return in(value).as_double(); },
    .as_string = [](const rehome_value* value,
                    size_t* length) { return c_string_of(in(value).as_string(), length); },
    .count = [](const rehome_value* value) { return in(value).items().size(); },
    .at =
        [](const rehome_value* value, size_t index) {
          const std::vector<Value>& items = in(value).items();
          return opaque(index < items.size() ? &items[index] : nullptr);
        },
    .key_at =
        [](const rehome_value* value, size_t index, size_t* length) {
          const std::vector<std::string>& keys = in(value).keys();
          return c_string_of(index < keys.size() ? keys[index] : in(nullptr).as_string(), length);
        },
    .get = [](const rehome_value* value, const char* key) { return opaque(in(value).find(key)); },
    .to_json =
        [](const rehome_value* value, const rehome_writer* writer) noexcept {
          const std::string json = to_json(in(value));
          return writer->write(writer->self, json.data(), json.size());
        },

    .new_value = []() noexcept { return opaque(std::make_unique<Value>().release()); },
    .free_value = [](rehome_value* value) { delete reinterpret_cast<Value*>(value); },
    .set_bool = [](rehome_value* value, int32_t truth) { out(value) = Value::boolean(truth != 0); },
    .set_int = [](rehome_value* value, int64_t number) { out(value) = Value::integer(number); },
    .set_double = [](rehome_value* value, double number) { out(value) = Value::real(number); },
    .set_string =
        [](rehome_value* value, const char* bytes, size_t length) noexcept {
          out(value) = Value::string(std::string(bytes, bytes + length));
        },
    .set_list = [](rehome_value* value) { out(value) = Value::list(); },
    .set_map = [](rehome_value* value) { out(value) = Value::map(); },
    .append = [](rehome_value* list) noexcept { return opaque(&out(list).append({})); },
    .add = [](rehome_value* map, const char* key,
              size_t length) noexcept { return opaque(&out(map).add(std::string(key, key + length), {})); },
    .from_json =
        [](rehome_value* value, const char* json, size_t length) noexcept {
          Result<Value> parsed = parse_json({json, length});
          if (parsed) out(value) = std::move(*parsed);
          return parsed ? 0 : -1;
        },

    .explain = explain,
    .log =
        [](const rehome_call* call, rehome_level level, const char* message, size_t length) noexcept {
          const rehome_level known = std::clamp<rehome_level>(level, REHOME_LOG_DEBUG, REHOME_LOG_ERROR);
          open_call(call).services->log(static_cast<Level>(known), {message, length});
        },
    .time_left_ms = [](const rehome_call* call) { return open_call(call).services->time_left().count(); },
    .is_wired = [](const rehome_call* call,
                   const char* hook) noexcept { return open_call(call).services->is_wired(hook) ? 1 : 0; },
    .invoke = invoke,
    .next = call_next,
};

}  // namespace

Result<Value> call_through_abi(const HostServices& services, const char* hook, const Value& args,
                               const Streams& streams,
                               const std::function<rehome_outcome(const rehome_call*)>& enter) {
  Value result;
  const OfferedStreams offered(streams);
  const OpenCall call{{sizeof(rehome_call), &host_functions, hook, opaque(&args), opaque(&result),
                       offered.input(), offered.output()},
                      &services};
  const rehome_outcome outcome = enter(&call);
  if (offered.error()) return Failure(*offered.error());
  if (outcome == REHOME_OK) return result;
  const Lock lock(call.mutex);
  if (call.explanation.reason.empty() && call.error_of_next &&
      static_cast<rehome_outcome>(call.error_of_next->outcome) == outcome)
    return Failure(*call.error_of_next);
  const std::string reason =
      call.explanation.reason.empty() ? text("{} gave no reason", hook) : call.explanation.reason;
  Error error =
      error_of(outcome, static_cast<rehome_code>(call.explanation.code), reason, call.explanation.cause);
  error.retry_after_ms = result["retry_after"].as_int();
  return Failure(std::move(error));
}

}  // namespace rehome
