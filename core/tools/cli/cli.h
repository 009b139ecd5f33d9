// What a command runs in: the words that it was given, the box's wiring, and its output.
#pragma once

#include <map>
#include <memory>

#include "core/host/wiring.h"
#include "core/tools/operations/desk.h"

namespace rehome {

enum class Exit { done = 0, error = 1, usage = 2, refused = 3, move_failed = 4 };

using TableRows = std::vector<std::vector<std::string>>;

class CommandArgs {
 public:
  void add(const std::string& name, std::string word) { given_[name].push_back(std::move(word)); }

  bool has(const std::string& name) const { return given_.contains(name); }
  std::vector<std::string> all(const std::string& name) const {
    return has(name) ? given_.at(name) : std::vector<std::string>();
  }
  // Empty when it was not given.
  std::string operator[](const std::string& name) const { return has(name) ? given_.at(name).back() : ""; }

  // As a name of the given type; a malformed one is bad usage.
  template <class NameType>
  Refusable<NameType> as(const std::string& name) const {
    Result<NameType> parsed = NameType::parse((*this)[name]);
    if (!parsed) return refuse(RefusalCode::invalid_request, "{}", parsed.error().reason);
    return *parsed;
  }
  Refusable<HostName> host() const { return as<HostName>("HOST"); }
  // Both give nothing for an option that is absent.
  Refusable<std::optional<int64_t>> number(const std::string& name, int64_t least, int64_t most) const;
  Refusable<std::optional<Duration>> duration(const std::string& name, Duration least) const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

class Cli {
 public:
  explicit Cli(const CommandArgs& args) : args_(args) {}

  Path config_file() const;
  // The config's problems are one refusal, a line each.
  Refusable<Config> load() const;
  // Loads the config on first use.
  Refusable<Task*> task();
  // After `task` has succeeded.
  const Config& config() const { return wiring_->config(); }
  // The console that `--console` names, or else the store.
  Refusable<Desk*> move_api();

  bool wants_json() const { return args_.has("--json"); }
  // The command's one result, on standard output: `json` with --json, and otherwise `lines`.
  Exit print(const Value& json, std::string_view lines) const;
  // One that lacks an entry is printed all the same, and is an error.
  Exit print_list(const Value& json, std::string_view lines, bool is_complete) const;
  // Progress and advice, on standard error.
  static void say(std::string_view line);
  Exit report_refusal(const Refusal& refusal) const;

 private:
  const CommandArgs& args_;
  std::unique_ptr<Wiring> wiring_;
  std::unique_ptr<Task> task_;
  std::unique_ptr<Desk> api_;
};

// Empty when it is not set.
std::string from_environment(const char* name);
// Whoever gives the command, for the record.
std::string operator_name();

// Aligned columns, a line for each row.
std::string table(const TableRows& rows);

// Keeps SIGINT, SIGTERM and SIGHUP from this thread and all that it starts later. Call it before any other
// thread exists, and then take them with `await_signal`.
void block_stop_signals();
// The signal's number, or 0 at the timeout.
int await_signal(Duration timeout);

}  // namespace rehome
