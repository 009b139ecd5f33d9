#include "plugins/lib/runtime/running_app.h"

#include <algorithm>

#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/http.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/http/network.h"

namespace rehome::runtime {
namespace {

// One health check may take this long even if the caller's patience has run out.
constexpr Duration least_check_timeout = 5s;
constexpr Duration health_body_patience = 50ms;
constexpr size_t kept_output = 4096;
constexpr size_t build_name_limit = 200;

Status expect_listener(const Instance& instance, const RunningApp& app) {
  if (instance.port != 0) return app.expect_own_listener();
  return failure(Code::invalid, "the app {} has no port to send a request to; give it one",
                 instance.app.name);
}

Status check_by_command(const Instance& instance, const GiveUp& give_up, Duration timeout) {
  Command command = TRY(command_of(instance, instance.app.health.command));
  command.timeout = timeout;
  command.output_limit = kept_output;
  command.cancelled = give_up;
  const Result<Finished> finished = run_command(command);
  if (!finished && finished.error().outcome == Outcome::unknown) {
    return waiting(Code::unavailable, "the health command did not finish in time");
  }
  if (!finished) return Failure(finished.error());
  if (finished->exit_status == 0) return {};
  return caused_by(
      waiting(Code::unavailable, "the health command exits with status {}", finished->exit_status),
      escape_controls(trim(finished->errors)));
}

Status check_by_http(const Instance& instance, const GiveUp& give_up) {
  const Result<int> status = send_request({.port = instance.port,
                                           .method = "GET",
                                           .path = fill_placeholders(instance.app.health.http, instance),
                                           .headers = {{"Host", instance.host.str()}},
                                           .body_patience = health_body_patience},
                                          give_up);
  if (!status)
    return caused_by(waiting(Code::unavailable, "{}", status.error().reason), status.error().cause);
  if (*status >= 200 && *status < 400) return {};
  return waiting(Code::unavailable, "the health check gets HTTP status {}", *status);
}

// Waits when the app is not healthy, and fails when the check cannot be made.
Status check_health(const ProbeRequest& request, const RunningApp& app, const GiveUp& interrupted,
                    Duration timeout) {
  const Instance& instance = request.instance;
  const Health& health = instance.app.health;
  if (!health.command.empty()) return check_by_command(instance, interrupted, timeout);
  if (health.http.empty() && instance.port == 0) return {};
  if (!request.health_only) TRY(expect_listener(instance, app));
  const Deadline deadline(timeout);
  const GiveUp give_up = [&] { return deadline.passed() || interrupted(); };
  if (!health.http.empty()) return check_by_http(instance, give_up);
  return request.health_only ? try_being_accepted(instance.port, give_up)
                             : try_connection(instance.port, give_up);
}

// Returns the delay before the next health check. It grows with the time spent, so that a quick app is seen
// at once and a slow one is not flooded.
Duration pause_after(Duration spent) { return std::clamp<Duration>(spent / 20, 1ms, 100ms); }

Status await_health(Call& call, const ProbeRequest& request, const RunningApp* app, std::string_view log) {
  const Instance& instance = request.instance;
  const Failure exited =
      failure(Code::unavailable, "the app of {} has exited or was not started; see {} on {}", instance.host,
              log, call.box().name);
  if (app == nullptr) return exited;
  // Load the HTTP library while the app starts, so that the first check does not lengthen a pause.
  if (!instance.app.health.http.empty()) http::preload();
  const GiveUp interrupted = [&] { return !call.check_not_cancelled() || app->await_exit(0ms); };
  const Duration least_timeout = std::min(instance.app.health.timeout, least_check_timeout);
  const Deadline patience(request.patience);
  Status healthy = check_health(request, *app, interrupted, std::max(patience.left(), least_timeout));
  while (!healthy && healthy.error().outcome == Outcome::wait && !patience.passed()) {
    if (app->await_exit(std::min(patience.left(), pause_after(request.patience - patience.left())))) break;
    TRY(call.check_not_cancelled());
    healthy = check_health(request, *app, interrupted, std::max(patience.left(), least_timeout));
  }
  if (app->await_exit(0ms)) return exited;
  if (healthy) return {};
  TRY(call.check_not_cancelled());
  healthy.error().reason = text("{} is not healthy: {}", instance.host, healthy.error().reason);
  return healthy;
}

std::string_view first_line(std::string_view output) {
  const std::string_view printed = trim(output);
  return trim(printed.substr(0, std::min(printed.find('\n'), build_name_limit)));
}

}  // namespace

Status probe_app(Call& call, FileUseTracker& tracker, const ProbeRequest& request, const RunningApp* app,
                 std::string_view log) {
  const Deadline patience(request.patience);
  TRY(await_health(call, request, app, log));
  if (request.health_only) return check_still_uses_moved_data(call, tracker, request.instance, *app);
  return check_databases_of(call, tracker, request, *app, patience);
}

Status post_timer(Call& call, const PostRequest& request, const RunningApp* app) {
  const Instance& instance = request.instance;
  if (app == nullptr) return waiting(Code::unavailable, "{} is not running", instance.host);
  TRY(expect_listener(instance, *app));
  TRY(call.check_not_cancelled());
  const HttpRequest message{.port = instance.port,
                            .method = "POST",
                            .path = request.path,
                            .headers = {{"Host", instance.host.str()},
                                        {"Rehome-Timer", request.timer.str()},
                                        {"Rehome-Due", request.due.str()}},
                            .body_patience = call.time_left()};
  const int status = TRY(send_request(message, [&] { return !call.check_not_cancelled(); }));
  if (status >= 200 && status < 300) return {};
  return failure(Code::other, "{} answered the timer {} with HTTP status {}", instance.host, request.timer,
                 status);
}

Result<BuildName> version(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  if (instance.app.version.empty()) return BuildName();
  Command command = TRY(command_of(instance, instance.app.version));
  if (!TRY(is_present(instance.dir))) command.directory = "/";
  command.output_limit = kept_output;
  command.cancelled = [&] { return !call.check_not_cancelled(); };
  const Finished finished = TRY(run_command(command));
  if (finished.exit_status != 0) {
    return caused_by(
        failure(Code::other, "the version command of the app {} exits with status {}; mend `version`",
                instance.app.name, finished.exit_status),
        escape_controls(trim(finished.errors)));
  }
  // Java and nginx, among others, print their version to standard error.
  const std::string_view build =
      first_line(trim(finished.output).empty() ? finished.errors : finished.output);
  if (build.empty()) {
    return failure(Code::other, "the version command of the app {} prints nothing; mend `version`",
                   instance.app.name);
  }
  return BuildName{escape_controls(build)};
}

}  // namespace rehome::runtime
