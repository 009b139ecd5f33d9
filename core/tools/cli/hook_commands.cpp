// The commands `hooks`, `hooks plan` and `hooks call`.
#include <iostream>
#include <iterator>

#include "core/agent/control_socket.h"
#include "core/config/setting.h"
#include "core/host/schema.h"
#include "core/protocol/move_steps.h"
#include "core/protocol/records.h"
#include "core/protocol/start_gate.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/follower.h"
#include "core/tools/cli/host_selection.h"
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
  std::vector<std::string> before;
  std::vector<std::string> around;
  std::vector<std::string> after;
  REHOME_FIELDS(hook, provider, origin, traits, contract, args, result, before, around, after)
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
    const HookWiring wired = wiring_of(wiring, hook.name);
    const HookLine& line = lines.emplace_back(HookLine{
        hook.name, wired.provider, binding != nullptr ? binding->origin.str() : "", hook.trait_names(),
        hook.contract, hook.args_schema(), hook.answer_schema(), wired.before, wired.around, wired.after});
    rows.push_back({line.hook, describe(wired), hook.is(trait::safety) ? "yes" : "", line.origin});
  }
  const Exit printed = cli.print(encode(lines), table(rows));
  if (const auto stale = warning_of_stale_agent(wiring.config())) Cli::say("warning: " + *stale);
  return printed;
}

struct HookPlan {
  HostName host;
  Mode mode = Mode::live;
  BoxName source;
  BoxName target;
  std::vector<MoveStep> steps;
  std::vector<Stub> stubs;
  std::vector<Refusal> blockers;
  REHOME_FIELDS(host, mode, source, target, steps, stubs, blockers)
};

std::string hook_plan_text(const HookPlan& plan) {
  TableRows rows{{"STATE", "BOX", "HOOK", "PROVIDER"}};
  for (const MoveStep& step : plan.steps) {
    rows.push_back({step.state ? std::string(name_of(*step.state)) : "(any)", step.box.str(), step.hook,
                    describe(HookWiring{step.provider, step.before, step.around, step.after})});
  }
  std::string lines = text("{} move of {} from {} to {}\n{}\n{}", plan.mode, plan.host, plan.source,
                           plan.target, table(rows), describe(plan.stubs));
  for (const Refusal& blocker : plan.blockers) lines += text("it cannot start now: {}\n", blocker.error);
  return lines;
}

Refusable<Exit> plan_hooks(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  Task& task = *TRY(cli.task());
  const Record record = TRY(read_instance(task, host));
  const StartEvidence evidence =
      TRY(gather_for_start(task, cli.config(), record, mode_in(args), destination_in(args)));
  const Plan gate = plan_move(evidence);
  const FleetEntry* source = evidence.fleet.find(record.holder);
  const FleetEntry* target = gate.target ? evidence.fleet.find(*gate.target) : nullptr;
  if (source == nullptr || target == nullptr) return tl::unexpected(gate.blockers.at(0));
  const HookPlan plan{host,
                      evidence.mode,
                      source->box,
                      target->box,
                      steps_of_move(evidence.mode, record.app, *source, *target),
                      gate.stubs,
                      gate.blockers};
  return cli.print(encode(plan), hook_plan_text(plan));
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

std::optional<std::string> warning_of_stale_agent(const Config& config) {
  const Result<AgentAnswer> answer = ask_agent(Disk(config.box.data_dir), AgentRequest::describe, 2s);
  const std::vector<std::string> changes =
      answer ? differences(answer->outline, outline_of(config)) : std::vector<std::string>();
  if (changes.empty()) return std::nullopt;
  return text("the running agent's wiring differs from this file; `rehome reload` would apply:\n  {}",
              join(changes, "\n  "));
}

void add_hook_commands(const CommandBuilder& top) {
  const CommandBuilder hooks =
      top.command("hooks", "Show every hook, its provider, and where that was set", list_hooks);
  add_host_command(hooks, "plan", "Show a move's steps in order, with what each box has wired to them",
                   plan_hooks)
      .required("--to", "DEST", "A box or a region")
      .flag("--offline", "For an offline move")
      .example("shop.example.com --to uk-1");
  hooks.command("call", "Call a leaf hook as it is wired here, and show what it answers", call_hook)
      .argument("HOOK", "Such as page")
      .option("--args", "FILE", "Its arguments as JSON; - for standard input")
      .example("page --args page.json");
}

}  // namespace rehome
