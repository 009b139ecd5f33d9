// Lets a command take several hosts: by name, or with --app, --box or --all. docs/commands.md has the
// behaviour that users see.
//
// Most commands are written for one host and declared with add_host_command(), which runs them for each host
// in turn. A command that works on its hosts together uses the parts instead: takes_hosts() to declare it,
// and then select_hosts(), confirm_hosts() and HostResults.
#pragma once

#include "core/tools/cli/commands.h"

namespace rehome {

// Where --app, --box and --all look for instances.
enum class HostSource {
  store,     // Or the console, with --console.
  this_box,  // This box's registry, for a command that works without the store.
  none,      // The command takes only names.
};

struct HostSelection {
  std::vector<HostName> hosts;  // Each once. Names keep their order, and matches are sorted.
  // Exactly one host was named. The command then prints that host's own result, and asks no question.
  bool is_single = false;
  bool is_by_name = false;
  // Records that --app, --box or --all might have matched, had they been readable.
  std::vector<HostName> unreadable;
};

// Declares HOST..., --app, --box and --all.
CommandBuilder takes_hosts(const CommandBuilder& command);

// Reads those parameters. --app and --box may be combined. It refuses if none is given, if names are mixed
// with the options, or if the options match nothing. It does not check that a named instance exists.
Refusable<HostSelection> select_hosts(Cli& cli, const CommandArgs& args,
                                      HostSource source = HostSource::store);

// Joins the hosts, but only counts those beyond the first 50.
std::string first_hosts(const std::vector<HostName>& hosts, std::string_view separator = ", ");

// Lists the hosts under "To `deed` 3 instances:", and asks once unless --yes was given. The command must
// declare --yes. Does nothing for a single host.
Refusable<void> confirm_hosts(const CommandArgs& args, const HostSelection& selection, std::string_view deed);

// Collects each host's result, and prints it. For a single host, the output and the exit status are that
// host's own. `cli` must outlive this object.
class HostResults {
 public:
  HostResults(const Cli& cli, const HostSelection& selection);

  // Without --json, these three print the result at once.
  void add(const HostName& host, Exit status, const Printed& printed);
  void add(const HostName& host, const Refusal& refusal);
  // For a host that the command does not apply to. That is no failure.
  void skip(const HostName& host, const std::string& why);

  // Prints the JSON document or the closing line, and returns the worst exit status.
  Exit finish() const;

 private:
  struct Entry {
    HostName host;
    int64_t exit = 0;
    Value result;  // What the command prints for one host.
    std::optional<Refusal> refusal;
    std::optional<std::string> skipped;
    REHOME_FIELDS(host, exit, result, refusal, skipped)
  };
  struct Document {
    bool ok = false;
    std::vector<Entry> hosts;
    REHOME_FIELDS(ok, hosts)
  };

  const Cli& cli_;
  bool is_single_;
  std::vector<Entry> entries_;
};

// Runs `action` with HOST set to `host`, and adds what it prints, or its refusal, to `results`.
void run_for_host(Cli& cli, CommandArgs args, const HostName& host, const Action& action,
                  HostResults& results);

struct HostRules {
  // Set for a destructive command, as for confirm_hosts(). --yes is then declared.
  const char* deed = nullptr;
  std::vector<std::string> deed_flags;  // If there are any, the command is destructive only with one of them.
  // An argument that follows the hosts, such as a timer's name.
  std::optional<Parameter> then;
  // A host that --app, --box or --all has matched is skipped if the command refuses it with this code.
  std::optional<RefusalCode> skips;
  HostSource source = HostSource::store;
  bool hides_info_log = false;           // See Cli::hide_info_log().
  std::function<void(Cli&)> afterwards;  // Called once, after the last host.
};

// Declares a command whose `action` handles the one host in HOST, and is run for each chosen host in turn.
CommandBuilder add_host_command(const CommandBuilder& group, const char* name, const char* help,
                                Action action, HostRules rules = {});

}  // namespace rehome
