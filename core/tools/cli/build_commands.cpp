// build keygen, publish, promote, pin, unpin, hold, unhold, update and list.
#include <thread>

#include "core/host/wiring.h"
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/host_selection.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/internal/crypto/signing.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

struct SigningKeyFile {
  Path signing_key;
  std::string public_key;
  REHOME_FIELDS(signing_key, public_key)
};

// Converts the error of a build hook to the refusal that the command reports.
template <class T>
Refusable<T> as_refusal(Result<T> result) {
  if (result || result.error().code == Code::corrupt || result.error().code == Code::unavailable)
    return TRY(std::move(result));
  const std::map<Code, RefusalCode> codes{
      {Code::invalid, RefusalCode::invalid_request},
      {Code::not_found, RefusalCode::not_found},
      {Code::forbidden, RefusalCode::confirmation_needed},
      {Code::not_wired, RefusalCode::not_armed},
      {Code::conflict,
       result.error().outcome == Outcome::fail ? RefusalCode::already_exists : RefusalCode::not_settled}};
  const auto code = codes.find(result.error().code);
  return refuse(code != codes.end() ? code->second : RefusalCode::failed, "{}", result.error());
}

Path signing_key_file(const Cli& cli, const CommandArgs& args) {
  constexpr const char* name = "--signing-key";
  return std::filesystem::absolute(args.has(name) ? Path(args[name])
                                                  : cli.config_file().replace_filename("signing-key.pem"));
}

Refusable<Exit> build_keygen(Cli& cli, const CommandArgs& args) {
  const Path file = signing_key_file(cli, args);
  if (!TRY(locally(is_present(file)))) TRY(locally(write_durably(file, SigningKey::generate().file_text())));
  const std::string public_key = TRY(as_refusal(SigningKey::load(file))).public_key();
  Cli::say(text("The signing key is {}. On each box, list this under the app's `builds.trust`:", file));
  return cli.print(encode(SigningKeyFile{file, public_key}), public_key);
}

Refusable<Exit> publish(Cli& cli, const CommandArgs& args) {
  const PublishRequest request{TRY(args.as<AppName>("APP")), TRY(args.as<VersionName>("VERSION")),
                               std::filesystem::absolute(args["FILE"]), signing_key_file(cli, args)};
  if (!TRY(locally(is_present(request.signing_key)))) {
    return refuse(RefusalCode::invalid_request,
                  "there is no signing key {}; give --signing-key, or run `rehome build keygen`",
                  request.signing_key);
  }
  const PublishedBuild build = TRY(as_refusal(TRY(cli.task())->call(hooks::builds_publish, request)));
  return cli.print(encode(build), text("published {0} {1}, {2}\nNext: `rehome upgrade --app {0} --to {1}` "
                                       "for instances that run, and then `rehome build promote {0} {1}`",
                                       build.app, build.version, format_bytes(build.bytes)));
}

Refusable<Exit> promote(Cli& cli, const CommandArgs& args) {
  const ChannelName channel = args.has("--channel") ? TRY(args.as<ChannelName>("--channel"))
                                                    : ChannelName::parse(BuildSource().channel).value();
  const PromoteRequest request{TRY(args.as<AppName>("APP")), TRY(args.as<VersionName>("VERSION")), channel,
                               args.has("--allow-older")};
  TRY(as_refusal(TRY(cli.task())->call(hooks::builds_promote, request)));
  return cli.print(
      encode(request),
      text("channel {} of {} is at {}; an instance runs it from its first start after its box has "
           "installed it",
           channel, request.app, request.version));
}

std::string instances_table(const std::vector<InstanceBuild>& instances) {
  TableRows rows{{"HOST", "APP", "BOX", "LAST RAN", "UPDATES", "REQUEST"}};
  for (const InstanceBuild& each : instances) {
    std::string request = "-";
    if (each.request) {
      request =
          text("{}: {}{}", each.request->build ? each.request->build->version.str() : "the channel's",
               each.request->status, each.request->reason.empty() ? "" : ", as " + each.request->reason);
    }
    const std::string unpinned = each.manual ? "manual" : "automatic";
    rows.push_back({each.host.str(), each.app.str(), each.box.str(),
                    each.executed ? each.executed->str() : "-",
                    each.pin ? text("pinned to {}", *each.pin) : unpinned, request});
  }
  return table(rows);
}

// In any other state, a seal may already have captured the build state, and a change would not move with the
// instance.
bool may_change_build_state(const Record& record) {
  const StateProperties& state = properties(record.state());
  return state.app_may_run() && !state.goes_back();
}

// A new holder takes the build state over soon after it reads the record. Touch the record to prompt that,
// and retry for a while.
Refusable<InstanceBuild> call_wish_with_retries(Task& task, const WishRequest& request) {
  Result<InstanceBuild> changed = task.call(hooks::builds_wish, request);
  if (failed_with(changed, Code::conflict)) TRY(touch_record(task, request.record.host));
  for (const Deadline deadline(10s); failed_with(changed, Code::conflict) && !deadline.passed();) {
    std::this_thread::sleep_for(100ms);
    changed = task.call(hooks::builds_wish, request);
  }
  return as_refusal(changed);
}

// A wake does not ask the store, so a holder that has not seen the touched record yet would wake the instance
// without the change.
Refusable<void> await_sleepers_holder(Task& task, const Record& record) {
  const Duration silent_after = task.wiring().config().box.silent_after;
  for (const Deadline deadline(1min); !deadline.passed(); std::this_thread::sleep_for(50ms)) {
    const std::optional<FleetEntry> holder = TRY(read_fleet_entry(task, record.holder));
    const FleetApp* app = holder ? holder->app(record.app) : nullptr;
    if (app == nullptr || !app->sleeps || record.move || !holder->is_fresh(task.now(), silent_after))
      return {};
    if (const ServedHost* served = holder->served(record.host);
        served != nullptr && served->revision >= record.revision)
      return {};
  }
  return refuse(
      RefusalCode::failed,
      "the change is stored, but box {} has not seen it yet, and may wake {} without it; see its log",
      record.holder, record.host);
}

Refusable<Exit> change_build(Cli& cli, const CommandArgs& args, BuildWish what) {
  const HostName host = TRY(args.host());
  Task& task = *TRY(cli.task());
  WishRequest request{
      .record = TRY(read_instance(task, host)), .wish = what, .allow_older = args.has("--allow-older")};
  if (args.has("VERSION")) request.version = TRY(args.as<VersionName>("VERSION"));
  if (!may_change_build_state(request.record))
    return refuse(RefusalCode::move_in_flight, "{} is moving; give this again when the move has ended", host);
  if (request.record.is_restarting())
    return refuse(RefusalCode::move_in_flight, "{} is being restarted or upgraded; wait for that", host);
  // A rollback with no writes would drop the pin or the hold, and the source could then run a newer build.
  if (request.record.state() == State::probing && (what == BuildWish::pin || what == BuildWish::hold)) {
    return refuse(RefusalCode::move_in_flight,
                  "the move of {} may still roll back; give this again when it has ended", host);
  }
  const InstanceBuild changed = TRY(call_wish_with_retries(task, request));
  const Record record = TRY(touch_record(task, host));
  if (!may_change_build_state(record) || record.generation != request.record.generation) {
    return refuse(RefusalCode::move_in_flight,
                  "{} moved meanwhile, perhaps without this; give it again when the move has ended", host);
  }
  TRY(await_sleepers_holder(task, record));
  cli.advise("This counts from the instance's next start.");
  if (record.state() == State::probing)
    Cli::say(text("The move of {} is still on probe. If that rolls back, give this again.", host));
  return cli.print(encode(changed), instances_table({changed}));
}

Action change_build_action(BuildWish what) {
  return [what](Cli& cli, const CommandArgs& args) { return change_build(cli, args, what); };
}

Refusable<Exit> list_builds(Cli& cli, const CommandArgs& args) {
  Task& task = *TRY(cli.task());
  std::vector<HostName> unreadable;
  BuildsRequest request{.records = TRY(read_instances(task, &unreadable))};
  if (args.has("APP")) request.app = TRY(args.as<AppName>("APP"));
  const BuildList all = TRY(as_refusal(task.call(hooks::builds_list, request)));
  TableRows rows{{"APP", "VERSION", "PUBLISHED", "SIZE", "CHANNELS"}};
  for (const PublishedBuild& each : all.builds) {
    rows.push_back({each.app.str(), each.version.str(), each.published_at.str(), format_bytes(each.bytes),
                    join(each.channels)});
  }
  for (const std::string& problem : all.problems) Cli::say(problem);
  const std::string builds = all.builds.empty() ? "no build is published" : table(rows);
  return cli.print_list(encode(all),
                        all.instances.empty() ? builds : builds + "\n" + instances_table(all.instances),
                        all.problems.empty() && unreadable.empty());
}

}  // namespace

void add_build_commands(const CommandBuilder& top) {
  constexpr const char* key_help = "The signing key; else signing-key.pem beside the config";
  constexpr const char* older_help =
      "Vouch that this older build can open data that a newer one has migrated";
  const CommandBuilder build =
      top.group("build", "Publish an app's program, and choose which build each instance runs");
  build.command("keygen", "Make a signing key unless there is one, and print its public half", build_keygen)
      .option("--signing-key", "FILE", key_help);
  build.command("publish", "Sign a program, and put it in the store", publish)
      .argument("APP", "The app")
      .argument("VERSION", "A name that this app has not used before")
      .argument("FILE", "The program")
      .option("--signing-key", "FILE", key_help)
      .example("shop 1.4.0 ./shop");
  build.command("promote", "Point a channel at a published build", promote)
      .argument("APP", "The app")
      .argument("VERSION", "The build")
      .option("--channel", "NAME", "Else stable")
      .flag("--allow-older", older_help)
      .example("shop 1.4.0");
  const auto host_command = [&](const char* name, const char* help, BuildWish what,
                                const char* version_help = nullptr) {
    HostRules rules;
    if (version_help != nullptr) rules.then = Parameter{"VERSION", "", version_help};
    return add_host_command(build, name, help, change_build_action(what), rules);
  };
  host_command("pin", "Have an instance run one build, whatever else says", BuildWish::pin,
               "Else the build that it last ran")
      .flag("--allow-older", older_help)
      .example("shop.example.com 1.4.0");
  host_command("unpin", "Lift an instance's pin", BuildWish::unpin);
  host_command("hold", "Make an instance's updates manual", BuildWish::hold);
  host_command("unhold", "Have an instance follow its channel again", BuildWish::unhold);
  host_command("update", "Ask for an instance to run a build", BuildWish::update, "Else its channel's")
      .flag("--allow-older", older_help);
  build.command("list", "Show the builds, their channels, and what each instance has run", list_builds)
      .optional_argument("APP", "Else all")
      .example("shop");
}

}  // namespace rehome
