// The commands `hooks` and `hooks call`.
#include <iostream>
#include <iterator>

#include "core/agent/wiring_note.h"
#include "core/config/setting.h"
#include "core/host/schema.h"
#include "core/tools/cli/commands.h"
#include "sdk/cpp/hooks/catalogue.h"

namespace rehome {
namespace {

struct HookLine {
  std::string hook;
  std::string provider;
  std::string origin;
  std::vector<std::string> traits;
  std::string contract;
  Value args;
  Value result;
  REHOME_FIELDS(hook, provider, origin, traits, contract, args, result)
};

struct CallReport {
  std::string hook;
  Outcome outcome = Outcome::ok;
  bool stubbed = false;
  Value result;
  std::optional<Code> code;
  std::string reason;
  std::string cause;
  REHOME_FIELDS(hook, outcome, stubbed, result, code, reason, cause)
};

Refusable<Exit> list_hooks(Cli& cli, const CommandArgs& /*args*/) {
  const Wiring& wiring = TRY(cli.task())->wiring();
  std::vector<HookLine> lines;
  TableRows rows{{"HOOK", "PROVIDER", "SAFETY", "SET AT"}};
  for (const CataloguedHook& hook : catalogue()) {
    const Binding* binding = wiring.binding(hook.name);
    const HookLine& line = lines.emplace_back(
        HookLine{hook.name, provider_of(wiring, hook.name), binding != nullptr ? binding->origin.str() : "",
                 hook.trait_names(), hook.contract, hook.args_schema(), hook.answer_schema()});
    rows.push_back({line.hook, line.provider, hook.is(trait::safety) ? "yes" : "", line.origin});
  }
  return cli.print(encode(lines), table(rows));
}

Refusable<const CataloguedHook*> leaf_named(const std::string& name) {
  const CataloguedHook* found = find_hook(name);
  if (found != nullptr && found->is(trait::leaf)) return found;
  config::Choices leaves;
  for (const CataloguedHook& hook : catalogue()) {
    if (hook.is(trait::leaf)) leaves.emplace_back(hook.name);
  }
  if (found != nullptr)
    return refuse(RefusalCode::invalid_request, "{} is not a leaf hook; try one of {}", name, join(leaves));
  return refuse(RefusalCode::invalid_request, "unknown hook {}; {}", config::shown(name),
                config::suggest(name, leaves));
}

Result<std::string> read_file_or_stdin(const std::string& file) {
  if (file != "-") return read_file(file);
  return std::string(std::istreambuf_iterator<char>(std::cin), {});
}

Refusable<Value> arguments_for(const CataloguedHook& hook, const CommandArgs& args) {
  const Result<Value> hook_args =
      args.has("--args") ? read_file_or_stdin(args["--args"]).and_then(parse_json) : Value::map();
  if (!hook_args)
    return refuse(RefusalCode::invalid_request, "the arguments cannot be read: {}", hook_args.error());
  std::vector<std::string> wrong;
  for (const Mismatch& mismatch : TRY(locally(mismatches_of(hook.args_schema(), *hook_args))))
    wrong.push_back(mismatch.trail.empty() ? mismatch.what
                                           : text("{}: {}", join(mismatch.trail, "."), mismatch.what));
  if (wrong.empty()) return *hook_args;
  return refuse(RefusalCode::invalid_request,
                "the arguments do not fit {}, whose schema `rehome hooks --json` shows:\n{}", hook.name,
                join(wrong, "\n"));
}

Refusable<Exit> call_hook(Cli& cli, const CommandArgs& args) {
  const CataloguedHook& hook = *TRY(leaf_named(args["HOOK"]));
  const Value hook_args = TRY(arguments_for(hook, args));
  Task& task = *TRY(cli.task());
  HookReply reply = task.wiring().dispatch(task, hook.name, hook_args, {});
  // The reply does not mark an observer's stub, since no move depends on one. Show it here all the same.
  const Binding* binding = task.wiring().binding(hook.name);
  if (binding != nullptr && binding->kind == Binding::Kind::stub) reply.stubbed = true;
  if (!reply.result) {
    const Error& error = reply.result.error();
    cli.print(encode(CallReport{
                  hook.name, error.outcome, reply.stubbed, {}, error.code, error.reason, error.cause}),
              text("{}: {}", error.outcome, error));
    return Exit::error;
  }
  const Value result = task.wiring().secrets().redact_value(*reply.result);
  return cli.print(encode(CallReport{hook.name, Outcome::ok, reply.stubbed, result}),
                   text("{}\n{}", reply.stubbed ? "stubbed" : "ok",
                        result.is_null() ? "" : to_json(result, JsonStyle::indented)));
}

}  // namespace

void add_hook_commands(const CommandBuilder& top) {
  const CommandBuilder hooks =
      top.command("hooks", "Show every hook, its provider, and where that was set", list_hooks);
  hooks.command("call", "Call a leaf hook as it is wired here, and show what it answers", call_hook)
      .argument("HOOK", "Such as page")
      .option("--args", "FILE", "Its arguments as JSON; - for standard input")
      .example("page --args page.json");
}

}  // namespace rehome
