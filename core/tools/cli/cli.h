// What every command of the `rehome` program works with: its parsed arguments, the box's config and hooks,
// and its output. commands.h declares the commands themselves.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "core/host/wiring.h"
#include "core/tools/console/client.h"
#include "core/tools/operations/move_api.h"

namespace rehome {

// The exit status of the program. docs/commands.md and the man page document these numbers.
enum class Exit { done = 0, error = 1, usage = 2, refused = 3, move_failed = 4, unwell = 5 };

// The cells of a table, row by row. See table().
using TableRows = std::vector<std::vector<std::string>>;

// The arguments, options and flags that were given, under the names with which they were declared, such as
// "HOST" and "--to". The methods that parse a value refuse a bad one as a usage error.
class CommandArgs {
 public:
  void add(const std::string& name, std::string word) { given_[name].push_back(std::move(word)); }
  // Replaces the parameter's values. With none, it counts as not given.
  void set(const std::string& name, const std::vector<std::string>& words) {
    given_.erase(name);
    for (const std::string& word : words) add(name, word);
  }

  bool has(const std::string& name) const { return given_.contains(name); }
  // Returns every value of a list parameter.
  std::vector<std::string> all(const std::string& name) const {
    return has(name) ? given_.at(name) : std::vector<std::string>();
  }
  // Returns the parameter's last value, or an empty string if it was not given.
  std::string operator[](const std::string& name) const { return has(name) ? given_.at(name).back() : ""; }

  // Parses the parameter as a name of the given type, such as BoxName.
  template <class NameType>
  Refusable<NameType> as(const std::string& name) const {
    Result<NameType> parsed = NameType::parse((*this)[name]);
    if (!parsed) return refuse(RefusalCode::invalid_request, "{}", parsed.error().reason);
    return *parsed;
  }
  Refusable<HostName> host() const { return as<HostName>("HOST"); }
  // Both return nullopt if the option was not given.
  Refusable<std::optional<int64_t>> number(const std::string& name, int64_t least, int64_t most) const;
  Refusable<std::optional<Duration>> duration(const std::string& name, Duration least) const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

// A command's result, in both forms.
struct Printed {
  Value json;
  std::string lines;
};

// One run of the program. It loads the config and the plugins on first use, so commands that need neither
// work without them. Not thread-safe.
class Cli {
 public:
  // `args` must outlive this object.
  explicit Cli(const CommandArgs& args) : args_(args) {}

  // Returns the value of --config, or else $REHOME_CONFIG, or else the default path.
  Path config_file() const;
  // Reads the config anew. Its problems are returned as one refusal, with a line for each.
  Refusable<Config> load() const;
  // Returns the context for calling hooks, which this object owns. The first call loads the config.
  Refusable<Task*> task();
  // Keeps `info` lines out of the log, for a command that says in its own words what it does. Call it before
  // task(). It changes nothing under `log_level: debug`.
  void hide_info_log() { hides_info_log_ = true; }
  // Requires that task() has succeeded.
  const Config& config() const { return wiring_->config(); }
  // Returns the API for the move commands, which this object owns. It talks to the console that --console
  // names, or else directly to the store.
  Refusable<MoveApi*> move_api();
  // Requires --console.
  ConsoleAddress console_address() const;

  bool wants_json() const { return args_.has("--json"); }
  // Prints the command's result on standard output: `json` with --json, and otherwise `lines`. A command
  // calls it once. Returns Exit::error if the output could not be written.
  Exit print(const Value& json, std::string_view lines) const;
  // Like print(), but also returns Exit::error if the list is not complete.
  Exit print_list(const Value& json, std::string_view lines, bool is_complete) const;
  // Prints progress or advice on standard error.
  static void say(std::string_view line);
  // Like say(), but only once, however many hosts the command runs for.
  void advise(const std::string& line);
  // Prints the refusal on standard error, and with --json on standard output too. Returns its exit status.
  Exit report_refusal(const Refusal& refusal) const;

  // Makes print() fill `printed` instead, until this is called with null.
  void capture_into(Printed* printed) { captured_ = printed; }
  // Returns whether the command is running for one of several hosts, and so should keep its lines short.
  bool is_for_several() const { return captured_ != nullptr; }

  // Returns whether a stop signal has arrived since block_stop_signals(). It does not block.
  bool is_interrupted();

 private:
  const CommandArgs& args_;
  Printed* captured_ = nullptr;
  std::set<std::string> advised_;
  bool is_interrupted_ = false;
  bool hides_info_log_ = false;
  std::unique_ptr<Wiring> wiring_;
  std::unique_ptr<Task> task_;
  std::unique_ptr<MoveApi> api_;
};

// Returns the refusal's sentence, with its cause and its code where those help.
std::string describe_refusal(const Refusal& refusal);
Exit exit_status_of(const Refusal& refusal);

// Returns a warning if this box's agent is running with another config than `config`, and otherwise nothing.
std::optional<std::string> warning_of_stale_agent(const Config& config);

// Returns the variable's value, or an empty string if it is not set.
std::string from_environment(const char* name);
// Returns the name under which this user's steps are recorded. Under sudo, it is the invoking user's.
std::string operator_name();

// Formats the rows in aligned columns, with a line for each.
std::string table(const TableRows& rows);

// Blocks SIGINT, SIGTERM and SIGHUP in this thread and in all threads that it starts later. Call it before
// any other thread exists, and then receive the signals with await_signal().
void block_stop_signals();
// Blocks until one of those signals arrives, and returns its number, or 0 at the timeout.
int await_signal(Duration timeout);

}  // namespace rehome
