// store-ssh: implements the store hooks in a directory on another machine. It runs the user's own ssh, and
// through it `rehome store serve` there, which takes the locks and watches for changes. See docs/stores.md.
#include "plugins/lib/store/store_contract.h"
#include "plugins/stores/store-ssh/connection.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/env/env_file.h"
#include "sdk/internal/store/ssh_address.h"

namespace rehome::store_ssh {
namespace {

struct Config {
  std::vector<std::string> command;
  std::string remote_program;
  REHOME_FIELDS(command, remote_program)
};

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "command": {"type": "array", "minItems": 1, "items": {"type": "string"}, "default": ["ssh"],
                "description": "The program that connects, with any options of your own."},
    "remote_program": {"type": "string", "default": "rehome",
                       "description": "The name or path of rehome on the store's machine."}
  }
})";

// The plugin's state. Thread-safe.
class Connections {
 public:
  explicit Connections(Config config) : config_(std::move(config)) {}

  std::shared_ptr<Connection> to(const SshStoreUrl& url) {
    const Lock lock(mutex_);
    std::shared_ptr<Connection>& connection = open_[url.str()];
    if (!connection || connection->needs_replacing())
      connection = std::make_shared<Connection>(command_for(url));
    return connection;
  }

 private:
  // ssh keeps the first value of an option, so those in `command` win. None here concerns host keys: in batch
  // mode, an unknown one ends the connection unless the user's own config accepts it.
  std::vector<std::string> command_for(const SshStoreUrl& url) const {
    std::vector<std::string> words = config_.command;
    for (const char* option :
         {"BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=3", "ServerAliveCountMax=3",
          "ClearAllForwardings=yes", "ControlMaster=no", "RemoteCommand=none"})
      words.insert(words.end(), {"-o", option});
    words.insert(words.end(), {"-T", "-x", "-a"});
    std::ranges::copy(url.login.arguments(), std::back_inserter(words));
    words.push_back(
        text("{} store serve {}", shell_word(config_.remote_program), shell_word(url.path.native())));
    return words;
  }

  const Config config_;
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<Connection>> open_ GUARDED_BY(mutex_);  // By URL.
};

// A connection may have died unnoticed, so a call that has left no trace is made once more on a new one.
Result<Value> call_server(Call& call, const HookInfo& hook, const std::string& store, Value args) {
  const SshStoreUrl url = TRY(SshStoreUrl::parse(store.empty() ? call.box().store : store));
  args.set("store", Value::string(""));
  const wire::Request request{url.path, hook.name, std::move(args), call.streams().write != nullptr};
  const bool is_put = request.hook == hooks::store_put.name;
  std::shared_ptr<Connection> connection = call.state<Connections>().to(url);
  Connection::Exchange exchange = connection->call(call, request, call.streams());
  if (!exchange.was_answered && !is_put && !exchange.has_output && connection->was_up() &&
      connection->needs_replacing())
    exchange = call.state<Connections>().to(url)->call(call, request, call.streams());
  if (!exchange.was_answered && exchange.was_sent && hook.is(trait::effect))
    exchange.answer.error().outcome = Outcome::unknown;
  return std::move(exchange.answer);
}

template <class Args, class Answer>
void pass_to_server(Provider& provider, const Hook<Args, Answer>& hook) {
  provider.provide(hook, [&hook](Call& call, const Args& args) -> Result<Answer> {
    if constexpr (requires { args.key; }) TRY(check_key(args.key));
    if constexpr (requires { args.prefix; }) TRY(check_prefix(args.prefix));
    return decode<Answer>(TRY(call_server(call, hook, args.store, encode(args))));
  });
}

sdk::Plugin describe() {
  Provider provider("store-ssh");
  provider.config_schema(schema);
  provider.keep([](const Setup& setup) -> Result<std::shared_ptr<void>> {
    return std::make_shared<Connections>(TRY(decode<Config>(setup.config)));
  });
  pass_to_server(provider, hooks::store_prepare);
  pass_to_server(provider, hooks::store_probe);
  pass_to_server(provider, hooks::store_get);
  pass_to_server(provider, hooks::store_put);
  pass_to_server(provider, hooks::store_list);
  pass_to_server(provider, hooks::store_remove);
  pass_to_server(provider, hooks::store_wait);
  // Every lock is taken on the one machine, so two boxes have nothing to prove to each other.
  provider.provide(hooks::store_prove, [](Call&, const ProofRequest&) { return Result<StoreFindings>(); });
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::store_ssh

REHOME_EXPORT_PLUGIN(rehome::store_ssh::describe)
