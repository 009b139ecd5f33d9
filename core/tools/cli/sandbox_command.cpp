// `rehome sandbox`: scratch boxes with the sample app, which run until the command is interrupted. They run
// in a subprocess whose supervisor ends every process and removes every file, even if this command is killed.
#include <thread>

#include "core/tools/cli/commands.h"
#include "core/tools/sandbox/overlay.h"
#include "core/tools/sandbox/sample_client.h"
#include "core/tools/verify/plugin_wiring.h"
#include "core/tools/verify/subprocess.h"
#include "sdk/internal/env/env_file.h"

namespace rehome {
namespace {

constexpr Duration sandbox_step_limit = 2min;
constexpr Duration sandbox_write_interval = 100ms;

struct SandboxBox {
  std::string box;
  Path config;
  Path log;
  std::string url;  // Where the app answers while it is on this box.
  REHOME_FIELDS(box, config, log, url)
};

// What the command prints once the app serves.
struct SandboxGuide {
  Path dir;
  HostName host;
  std::vector<SandboxBox> boxes;
  std::vector<std::string> commands;  // Shell commands to try, in order.
  REHOME_FIELDS(dir, host, boxes, commands)
};

struct SandboxEnding {
  std::string problem;  // Why it could not start.
  bool is_bad_config = false;
  std::string summary;
  bool has_lost_writes = false;
  REHOME_FIELDS(problem, is_bad_config, summary, has_lost_writes)
};

SandboxGuide guide_to(const Path& dir, const std::deque<sandbox::FleetBox>& boxes) {
  SandboxGuide guide{dir, sandbox::sample_host()};
  for (const sandbox::FleetBox& box : boxes)
    guide.boxes.push_back(
        {box.name, box.config_file(), box.log_file(), text("http://127.0.0.1:{}/", box.port)});
  const std::string& first = boxes.at(0).name;
  const std::string& second = boxes.at(1).name;
  guide.commands = {text("cd {}", shell_word(dir)),
                    text("export REHOME_CONFIG=\"$PWD/{}/rehome.yaml\"", first),
                    "rehome box list",
                    text("rehome move run {} --to {} --dry-run", guide.host, second),
                    text("rehome move run {} --to {}", guide.host, second),
                    text("rehome move run {} --to {} --offline", guide.host, first),
                    text("rehome move log {}", guide.host)};
  return guide;
}

std::string guide_text(const SandboxGuide& guide) {
  TableRows rows{{"BOX", "APP", "LOG"}};
  for (const SandboxBox& box : guide.boxes) rows.push_back({box.box, box.url, box.log});
  return text(
      "{} serves on {}, and a client writes to it ten times a second.\n\n{}\nTry these in another "
      "terminal:\n  {}\n\nCtrl-C counts the writes that were lost, and removes the sandbox.",
      guide.host, guide.boxes.front().box, table(rows), join(guide.commands, "\n  "));
}

Status start_sandbox(sandbox::ScratchFleet& fleet, const verify::WorkerContext& worker) {
  TRY(fleet.start());
  const sandbox::FleetBox& first = fleet.boxes().front();
  TRY(fleet.run(first, {"instance", "create", sandbox::sample_host().str(), "--app", sandbox::sample_app}));
  for (const Deadline deadline(sandbox_step_limit); !deadline.passed() && !worker.is_asked_to_end();) {
    if (sandbox::ask_sample(first.port, "GET", "/healthz", sandbox_step_limit)) return {};
    std::this_thread::sleep_for(20ms);
  }
  return failure(Code::other, "the sample app did not start: {}",
                 sandbox::ScratchFleet::last_log_line(first));
}

SandboxEnding count_lost_writes(const sandbox::SampleWriter& writer,
                                const std::deque<sandbox::FleetBox>& boxes) {
  for (const sandbox::FleetBox& box : boxes) {
    const Result<sandbox::SampleWriter::Audit> audit = writer.audit(box);
    if (!audit) continue;
    const size_t lost = std::max(audit->lost_rows, audit->lost_files);
    return {.summary = text("{} writes were acknowledged, and {} lacks {} of them.", audit->acknowledged,
                            box.name, lost),
            .has_lost_writes = lost > 0};
  }
  return {.summary = "The app serves nowhere, so its writes were not counted."};
}

SandboxEnding keep_sandbox(sandbox::FleetPlan plan, const verify::WorkerContext& worker) {
  worker.leave_orphans_to_supervisor();
  plan.root = worker.scratch();
  sandbox::ScratchFleet fleet(plan);
  worker.begin_step("the start of the boxes", 5 * plan.limit);
  if (const Status started = fleet.lay_out().and_then([&] { return start_sandbox(fleet, worker); }); !started)
    return {started.error().str(), started.error().code == Code::invalid};
  const sandbox::SampleWriter writer(fleet.boxes(), sandbox_write_interval, plan.limit);
  worker.begin_step("its run", Task::no_deadline);
  worker.report(encode(guide_to(plan.root, fleet.boxes())));
  for (; !worker.is_asked_to_end(); std::this_thread::sleep_for(50ms)) {
    // An agent that the user or a fault has killed comes back, as it would under systemd.
    for (sandbox::FleetBox& box : fleet.boxes()) {
      if (sandbox::ScratchFleet::reap_agent(box) > 128) std::ignore = fleet.spawn_agent(box);
    }
  }
  worker.begin_step("the end of the boxes", plan.limit);
  return count_lost_writes(writer, fleet.boxes());
}

Refusable<Value> wiring_of_plugin(const CommandArgs& args) {
  if (!args.has("--plugin")) {
    if (!args.has("--config")) return Value();
    return refuse(RefusalCode::invalid_request,
                  "--config is for the plugin here; give --plugin too, or change the boxes with --overlay");
  }
  const auto subject = verify::find_subject(args["--plugin"], args["--config"]);
  if (!subject) return refuse(RefusalCode::invalid_config, "{}", join(subject.error(), "\n"));
  const verify::Inspection inspection =
      TRY(locally(verify::inspect_in_subprocess(subject->library, sandbox_step_limit)));
  if (!inspection.problems.empty())
    return refuse(RefusalCode::invalid_config, "{}: {}", subject->library, join(inspection.problems, "; "));
  return verify::wiring_for(*subject, inspection, verify::Observers::wired);
}

Refusable<sandbox::FleetPlan> sandbox_plan_in(const CommandArgs& args) {
  sandbox::FleetPlan plan{.boxes = static_cast<size_t>(TRY(args.number("--boxes", 2, 3)).value_or(2)),
                          .overlay = TRY(wiring_of_plugin(args)),
                          .limit = sandbox_step_limit};
  if (!args.has("--overlay")) return plan;
  const auto overlay = sandbox::read_overlay(args["--overlay"]);
  if (!overlay) return refuse(RefusalCode::invalid_config, "{}", join(overlay.error(), "\n"));
  plan.overlay = sandbox::merged(std::move(plan.overlay), *overlay);
  return plan;
}

Refusable<Exit> run_sandbox(Cli& cli, const CommandArgs& args) {
  const sandbox::FleetPlan plan = TRY(sandbox_plan_in(args));
  block_stop_signals();
  const verify::ParentCallbacks callbacks{
      .name = "sandbox",
      .on_report =
          [&](const Value& guide) { cli.print(guide, guide_text(decode<SandboxGuide>(guide).value())); },
      .wants_end = [] { return await_signal(20ms) != 0; }};
  const auto work = [&](const verify::WorkerContext& worker) { return encode(keep_sandbox(plan, worker)); };
  const SandboxEnding ending =
      TRY(locally(verify::run_in_subprocess(plan.limit, work, callbacks).and_then(decode<SandboxEnding>)));
  if (!ending.problem.empty())
    return refuse(ending.is_bad_config ? RefusalCode::invalid_config : RefusalCode::failed, "{}",
                  ending.problem);
  Cli::say(text("{} The sandbox has been removed.", ending.summary));
  return ending.has_lost_writes ? Exit::error : Exit::done;
}

}  // namespace

void add_sandbox_command(const CommandBuilder& top) {
  top.command(
         "sandbox",
         "Run scratch boxes with a sample app until Ctrl-C, and print commands to try. --config gives the "
         "plugin's config, as for `plugin verify`",
         run_sandbox)
      .option("--boxes", "N", "2 or 3; else 2")
      .option("--plugin", "LIBRARY", "A plugin to wire to the hooks that it provides")
      .option("--overlay", "FILE", "YAML to lay over each box's config, such as `plugins` and `hooks`")
      .example("--plugin ./oncall.so");
}

}  // namespace rehome
