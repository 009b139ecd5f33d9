// Declares a systemd service as an app on a machine, guards its units, and undoes both.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "core/tools/machines/machine.h"
#include "sdk/cpp/hooks/discovery.h"

namespace rehome {

// A service as rehome's config has it.
struct ServiceDeclaration {
  AppName app;
  std::string unit;
  std::vector<std::string> triggers;
  std::vector<std::string> companions;
  Path dir;
  int64_t port = 0;
  std::vector<Path> outside;  // What the operator lets stay behind.
  REHOME_FIELDS(app, unit, triggers, companions, dir, port, outside)

  // Returns the names of all its units, the service's own last.
  std::vector<std::string> units() const;
};

// What the operator has said about a service. `ask` gets a question and an option's name. It returns the
// answer, or the refusal that names that option if nobody can be asked.
struct ServiceChoices {
  std::string unit;
  std::optional<AppName> app;
  Path dir;
  std::optional<int64_t> port;
  std::vector<Path> outside;
  std::function<Refusable<std::string>(const std::string&, const char*)> ask;
};

struct ExaminedService {
  DiscoveredService found;
  ServiceDeclaration declaration;
};

// Looks at a service on this machine, and asks for what it cannot find. It changes nothing, and needs no
// config.
Refusable<ExaminedService> examine_service(const ServiceChoices& choices);
// Returns a sentence about each cron job and unit that uses the directory and does not move.
std::vector<std::string> notes_about(const ExaminedService& service);

// Where rehome is on a machine.
struct BoxPaths {
  Path program;
  Path config;
  Path data_dir;
};

// Returns the config's drop-in that declares the app.
Path declaration_file(const Path& config, const AppName& app);
// Both return whether there is anything to change.
Result<bool> plan_declaration(const Machine& machine, const BoxPaths& paths,
                              const ServiceDeclaration& service, Changes& changes);
// The guard keeps the service and its companions from starting, and their sockets and timers too, unless this
// box holds the instance.
Result<bool> plan_guard(const Machine& machine, const BoxPaths& paths, const ServiceDeclaration& service,
                        const HostName& host, Changes& changes);

// Returns the apps that the config runs with runtime-systemd.
std::vector<ServiceDeclaration> services_in(const Config& config);

// Undoes an adoption on the instance's holder. The service goes on running, and its data stays where it is.
// Returns sentences for the operator. If it is cut short, call it again.
Refusable<std::vector<std::string>> release_instance(Task& task, const HostName& host);

}  // namespace rehome
