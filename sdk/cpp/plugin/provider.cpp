#include "sdk/cpp/plugin/provider.h"

#include <atomic>

#include "sdk/cpp/plugin/abi.h"

namespace rehome {
namespace {

Value copy_of(const sdk::View& view) {
  switch (view.kind()) {
    case REHOME_BOOL:
      return Value::boolean(view.as_bool());
    case REHOME_INT:
      return Value::integer(view.as_int());
    case REHOME_DOUBLE:
      return Value::real(view.as_double());
    case REHOME_STRING:
      return Value::string(std::string(view.as_string()));
    case REHOME_LIST: {
      Value list = Value::list();
      list.reserve(view.count());
      for (size_t i = 0; i < view.count(); ++i) list.append(copy_of(view.at(i)));
      return list;
    }
    case REHOME_MAP: {
      Value map = Value::map();
      map.reserve(view.count());
      for (size_t i = 0; i < view.count(); ++i) map.add(std::string(view.key_at(i)), copy_of(view.at(i)));
      return map;
    }
    default:
      return {};
  }
}

void write_to_sink(const Value& value, const sdk::Sink& sink) {
  switch (value.kind()) {
    case Value::Kind::null:
      return;
    case Value::Kind::boolean:
      return sink.set_bool(value.as_bool());
    case Value::Kind::integer:
      return sink.set_int(value.as_int());
    case Value::Kind::real:
      return sink.set_double(value.as_double());
    case Value::Kind::string:
      return sink.set_string(value.as_string());
    case Value::Kind::list:
      sink.set_list();
      for (const Value& item : value.items()) write_to_sink(item, sink.append());
      return;
    case Value::Kind::map:
      sink.set_map();
      for (size_t i = 0; i < value.keys().size(); ++i)
        write_to_sink(value.items()[i], sink.add(value.keys()[i]));
      return;
  }
}

rehome_outcome refuse(const sdk::Call& call, const Error& error) {
  return call.refuse(static_cast<rehome_outcome>(error.outcome), static_cast<rehome_code>(error.code),
                     error.reason, error.cause);
}

struct StartedPlugin {
  BoxInfo box;
  std::shared_ptr<void> state;
};

class HostedCall final : public Call {
 public:
  explicit HostedCall(const sdk::Call& call)
      : call_(call), streams_(streams_of(call.raw()->input, call.raw()->output)) {}

  Result<Value> invoke(const char* hook, const Value& args, const Streams& streams) override {
    return ask(call_.raw()->host->invoke, hook, args, streams);
  }
  Result<Value> invoke_next(const Value& args, const Streams& streams) override {
    return ask(call_.raw()->host->next, call_.raw()->hook, args, streams);
  }

  bool is_wired(const HookInfo& hook) const override { return call_.is_wired(hook.name); }
  Duration time_left() const override { return Duration(call_.time_left_ms()); }
  void log(Level level, std::string_view message) const override {
    call_.log(static_cast<rehome_level>(level), message);
  }
  int stubbed_answers() const override { return stubbed_; }
  const BoxInfo& box() const override { return call_.state<StartedPlugin>().box; }
  const Streams& streams() const override { return streams_; }
  std::unique_ptr<Call> branch() const override { return std::make_unique<HostedCall>(call_); }

 private:
  Result<Value> ask(decltype(rehome_host::invoke) host_function, const char* hook, const Value& args,
                    const Streams& streams) {
    const sdk::OwnedValue sent(call_.raw()->host);
    const sdk::OwnedValue result(call_.raw()->host);
    const OfferedStreams offered(streams);
    write_to_sink(args, sent.sink());
    rehome_request request{sizeof(rehome_request), hook, sent.get(), result.get(), offered.input(),
                           offered.output()};
    const rehome_outcome outcome = host_function(call_.raw(), &request);
    if (request.stubbed != 0) ++stubbed_;
    if (offered.error()) return Failure(*offered.error());
    if (outcome == REHOME_OK) return copy_of(result.view());
    return Failure(error_of(outcome, request.code, result.view()["reason"].as_string(),
                            result.view()["cause"].as_string()));
  }

  void* kept() const override { return call_.state<StartedPlugin>().state.get(); }

  const sdk::Call& call_;
  Streams streams_;
  std::atomic<int> stubbed_ = 0;
};

sdk::Plugin::Names names_in(const Provider::Hooks& hooks) {
  sdk::Plugin::Names names;
  for (const HookInfo& hook : hooks) names.push_back(hook.name);
  return names;
}

}  // namespace

Provider::Provider(const char* name, const char* version) : plugin_(name, version) {
  plugin_.reentrant().config_schema(R"({"type": "object", "additionalProperties": false})");
  keep([](const Setup&) { return std::shared_ptr<void>(); });
}

void Provider::keep(MakeState make_state) {
  plugin_.on_start([make = std::move(make_state)](sdk::Call& call) -> rehome_outcome {
    const Result<Setup> setup = decode<Setup>(copy_of(call.args()));
    const Result<std::shared_ptr<void>> state = setup.and_then(make);
    if (!state) return refuse(call, state.error());
    call.keep(std::make_shared<StartedPlugin>(StartedPlugin{setup->box, *state}));
    return REHOME_OK;
  });
}

void Provider::service(std::function<Status(Call&)> serve) {
  plugin_.service([run = std::move(serve)](sdk::Call& raw) -> rehome_outcome {
    HostedCall call(raw);
    const Status ended = run(call);
    return ended ? REHOME_OK : refuse(raw, ended.error());
  });
}

void Provider::provide_untyped(const HookInfo& hook, Untyped handle, const Hooks& needs,
                               const Hooks& can_use) {
  const auto handler = [untyped = std::move(handle)](sdk::Call& raw) -> rehome_outcome {
    HostedCall call(raw);
    const Result<Value> result = untyped(call, copy_of(raw.args()));
    if (!result) return refuse(raw, result.error());
    write_to_sink(*result, raw.result());
    return REHOME_OK;
  };
  plugin_.provide(hook.name, handler, names_in(needs), names_in(can_use));
}

}  // namespace rehome
