// A router that keeps each host's route in a folder, which a proxy reads. HOST.route holds the ADDRESS:PORT
// that serves the host, and HOST.paused exists while the proxy is to hold its requests back.
//
// Any of the three calls may be repeated, or come without the one before it.
#include "rehome/typed.hpp"

namespace {

using namespace rehome;

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "dir": {"type": "string", "default": "routes", "description": "Absolute, or relative to data_dir."},
    "address": {"type": "string", "default": "127.0.0.1", "description": "Where the proxy reaches this box."}
  }
})";

struct Settings {
  Path dir;
  std::string address;
  REHOME_FIELDS(dir, address)
};

Result<std::shared_ptr<void>> start(const Setup& setup) {
  return std::make_shared<Settings>(TRY(decode<Settings>(setup.config)));
}

// Writes HOST.SUFFIX or, given no content, removes it.
Status set_file(const Call& call, const HostName& host, const char* suffix,
                const std::optional<std::string>& content) {
  const Path dir = call.box().data_dir / call.state<Settings>().dir;
  TRY(make_directories(dir, 0755));
  const FileLock one_writer = TRY(FileLock::take(dir / ".lock"));
  const Path file = dir / text("{}.{}", host, suffix);
  return content ? write_durably(file, *content, 0644) : remove_durably(file);
}

// The app is stopped once this is ok. If your proxy can tell, wait here for the requests in flight.
Status pause_requests(Call& call, const MoveMoment& moment) {
  return set_file(call, moment.host, "paused", text("{}\n", moment.move));
}

Status point_here(Call& call, const MoveMoment& moment) {
  return set_file(call, moment.host, "route", text("{}:{}\n", call.state<Settings>().address, moment.port));
}

Status resume_requests(Call& call, const MoveMoment& moment) {
  return set_file(call, moment.host, "paused", std::nullopt);
}

sdk::Plugin describe() {
  Provider provider("my-router", "0.1.0");
  provider.config_schema(schema);
  provider.keep(start);
  provider.provide(hooks::route_pause, pause_requests);
  provider.provide(hooks::route_point, point_here);
  provider.provide(hooks::route_resume, resume_requests);
  return provider.plugin();
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
